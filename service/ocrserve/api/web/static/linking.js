// Lights up a block's boxes and its text together, by pointer, touch or keyboard.

const STEPS = { ArrowDown: 1, ArrowUp: -1 };
const TEXT_BLOCKS = ".rendered [data-block]";

function twins(node) {
  const block = node?.closest?.("[data-block]");
  if (!block) return [];
  return [...block.closest(".sheet").querySelectorAll(`[data-block="${block.dataset.block}"]`)];
}

/** Each page's text is one stop for the Tab key; the arrows move within it. */
export function makeReachable(sheet) {
  sheet.querySelectorAll(TEXT_BLOCKS).forEach((block, index) => (block.tabIndex = index ? -1 : 0));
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
    lit.find((twin) => twin.matches(TEXT_BLOCKS))?.focus();
  });

  container.addEventListener("keydown", (event) => {
    if (!(event.key in STEPS) || !event.target.matches(TEXT_BLOCKS)) return;
    const blocks = [...container.querySelectorAll(TEXT_BLOCKS)];
    const next = blocks[blocks.indexOf(event.target) + STEPS[event.key]];
    if (!next) return;
    event.preventDefault();
    for (const block of next.closest(".sheet").querySelectorAll(TEXT_BLOCKS)) {
      block.tabIndex = block === next ? 0 : -1;
    }
    next.focus();
  });
}
