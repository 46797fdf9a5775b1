// Shows each page as a sheet.

import { byId, counted, element } from "./controls.js";
import { makeReachable } from "./linking.js";

const BADGES = { blank: "Blank", partial: "May be incomplete", failed: "Failed" };

// The one place where a string becomes markup: the service's own rendering of a page, in which
// everything that was read is escaped. The content security policy forbids any other.
const rules = { createHTML: (html) => html };
const rendered = window.trustedTypes?.createPolicy("rendered-page", rules) ?? rules;

export const isFlagged = (page) => page.status === "partial" || page.status === "failed";

/** A blob, unlike a data URI, is one that the browser can keep on disk. */
function pictureUrl(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return URL.createObjectURL(new Blob([bytes], { type: "image/jpeg" }));
}

function boxesOf(block, index) {
  const percent = (fraction) => `${fraction * 100}%`;
  return block.boxes.map(([left, top, right, bottom]) => {
    const box = element("div", { className: `box ${block.type}` });
    Object.assign(box.dataset, { block: index, label: block.type.replace("_", " ") });
    Object.assign(box.style, {
      left: percent(left),
      top: percent(top),
      width: percent(right - left),
      height: percent(bottom - top),
    });
    // These are left out of the text beside the picture.
    if (block.type === "header" || block.type === "footer") box.title = block.content;
    return box;
  });
}

function fillPicture(sheet, page) {
  sheet.querySelector(".picture").hidden = !page.preview;
  if (!page.preview) return;
  const image = sheet.querySelector(".paper img");
  const { width, height } = page;
  Object.assign(image, { width, height, draggable: false, alt: `Page ${page.number}, as it was read` });
  image.src = pictureUrl(page.preview);
  image.after(...page.blocks.flatMap(boxesOf));
}

function fillWords(sheet, page) {
  const words = sheet.querySelector(".rendered");
  words.innerHTML = rendered.createHTML(page.html);
  if (!page.html) {
    const textContent = page.status === "blank" ? "This page is blank." : "No text was read.";
    words.append(element("p", { className: "nothing", textContent }));
  }
  sheet.querySelector(".source").textContent = page.markdown;
  makeReachable(sheet);
}

export function showPage(page) {
  const sheet = byId("sheet").content.firstElementChild.cloneNode(true);
  const name = `Page ${page.number}`;
  sheet.id = `page-${page.number}`;
  sheet.dataset.status = page.status;
  sheet.setAttribute("aria-label", name);
  sheet.querySelector("h2").textContent = name;
  sheet.querySelector(".badge").textContent = BADGES[page.status] ?? "";
  const facts = [
    page.rotation && `turned ${page.rotation}°`,
    page.blocks.length && counted(page.blocks.length, "block"),
  ];
  sheet.querySelector(".facts").textContent = facts.filter(Boolean).join(" · ");
  const warnings = page.warnings.map(({ message }) => element("li", { textContent: message }));
  sheet.querySelector(".warnings").append(...warnings);
  fillPicture(sheet, page);
  fillWords(sheet, page);
  byId("pages").append(sheet);
  if (isFlagged(page)) {
    byId("flagged").append(element("a", { href: `#${sheet.id}`, textContent: name }));
    byId("flagged").hidden = false;
  }
}

export function clearPages() {
  for (const image of document.querySelectorAll(".paper img")) URL.revokeObjectURL(image.src);
  byId("pages").replaceChildren();
  for (const link of byId("flagged").querySelectorAll("a")) link.remove();
  byId("flagged").hidden = true;
}
