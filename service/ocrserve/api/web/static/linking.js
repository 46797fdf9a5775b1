// Ties a block's boxes to its text in either view, by pointer, touch or keyboard.

import { isShown } from "./controls.js";

const STEPS = { ArrowDown: 1, ArrowUp: -1 };
const TEXT_BLOCKS = ".words [data-block]";

function twins(node) {
  const block = node?.closest?.("[data-block]");
  if (!block) return [];
  return [...block.closest(".sheet").querySelectorAll(`[data-block="${block.dataset.block}"]`)];
}

const textOf = (node) => twins(node).find((twin) => twin.matches(TEXT_BLOCKS) && isShown(twin));

/** Each page's text is one stop for the Tab key; the arrows move within it. */
export function makeReachable(view) {
  view.querySelectorAll("[data-block]").forEach((block, index) => (block.tabIndex = index ? -1 : 0));
}

/** The views differ in length, so the block at the top of the screen is held in its place. */
export function showView(container, view) {
  const top = document.querySelector(".toolbar").getBoundingClientRect().bottom;
  const place = (node) => node.getBoundingClientRect();
  const sheet = [...container.children].find((each) => place(each).bottom > top);
  const blocks = sheet && place(sheet).top < top ? [...sheet.querySelectorAll(TEXT_BLOCKS)] : [];
  const block = blocks.find((each) => isShown(each) && place(each).top >= top);
  const before = sheet && place(block ?? sheet).top;
  container.dataset.view = view;
  if (sheet) scrollBy(0, place(textOf(block) ?? sheet).top - before);
}

export function linkBlocks(container) {
  let lit = [];
  function light(node) {
    for (const twin of lit) twin.classList.remove("linked");
    lit = twins(node);
    for (const twin of lit) twin.classList.add("linked");
  }

  // Not pointerover, which also fires when the keyboard scrolls a block under a resting mouse.
  container.addEventListener("pointermove", (event) => light(event.target));
  container.addEventListener("pointerleave", () => light(document.activeElement));
  container.addEventListener("focusin", (event) => light(event.target));
  container.addEventListener("focusout", () => light(null));

  container.addEventListener("click", (event) => {
    if (!event.target.matches(".box")) return;
    light(event.target);
    textOf(event.target)?.focus();
  });

  container.addEventListener("keydown", (event) => {
    if (!(event.key in STEPS) || !event.target.matches(TEXT_BLOCKS)) return;
    const blocks = [...container.querySelectorAll(`.${container.dataset.view} [data-block]`)];
    const next = blocks[blocks.indexOf(event.target) + STEPS[event.key]];
    if (!next) return;
    event.preventDefault();
    for (const block of next.closest(".rendered, .source").querySelectorAll("[data-block]")) {
      block.tabIndex = block === next ? 0 : -1;
    }
    next.focus();
  });
}
