// Shows each page as a sheet.

import { byId, counted, element } from "./controls.js";
import { makeReachable } from "./linking.js";
import { doubtsOf, markText } from "./marks.js";
import { isFlagged } from "./reading.js";
import { addDoubts, clearDoubts } from "./review.js";
import { explain } from "./wording.js";

const BADGES = { blank: "Blank", partial: "May be incomplete or wrong", failed: "Failed" };
const WITNESSES = { text_layer: "the PDF's own text", line_reader: "the line reader" };

// The one place where a string becomes markup: the service's own rendering of a page, in which
// everything that was read is escaped. The content security policy forbids any other.
const rules = { createHTML: (html) => html };
const rendered = window.trustedTypes?.createPolicy("rendered-page", rules) ?? rules;

function overlay(className, [left, top, right, bottom]) {
  const percent = (fraction) => `${fraction * 100}%`;
  const node = element("div", { className });
  Object.assign(node.style, {
    left: percent(left),
    top: percent(top),
    width: percent(right - left),
    height: percent(bottom - top),
  });
  return node;
}

function boxesOf(block, index) {
  return block.boxes.map((place) => {
    const box = overlay(`box ${block.type}`, place);
    Object.assign(box.dataset, { block: index, label: block.type.replace("_", " ") });
    // These may be left out of the text beside the picture.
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
  image.src = URL.createObjectURL(page.preview);
  image.after(...page.blocks.flatMap(boxesOf));
}

function fillWords(sheet, page) {
  const words = sheet.querySelector(".rendered");
  words.innerHTML = rendered.createHTML(page.html);
  if (!page.html) {
    const textContent = page.status === "blank" ? "This page is blank." : "No text was read.";
    words.append(element("p", { className: "nothing", textContent }));
  }
  const source = sheet.querySelector(".source");
  for (const [index, piece] of Object.entries(page.pieces)) {
    if (!piece) continue;
    const [, gap, textContent] = piece.match(/^(\n*)(.*)$/s);
    const block = element("span", { className: page.blocks[index].type, textContent });
    block.dataset.block = index;
    source.append(gap, block);
  }
  [words, source].forEach(makeReachable);
}

function markDoubts(sheet, page, mode) {
  const picture = sheet.querySelector(".paper img").src;
  const doubts = doubtsOf(page, mode).map((doubt) => ({ ...doubt, picture, marks: [] }));
  for (const shown of sheet.querySelectorAll(".words [data-block]")) {
    const own = doubts.filter(({ index }) => index === Number(shown.dataset.block));
    if (!own.length) continue;
    markText(shown, own[0].block, own).forEach((marks, at) => own[at].marks.push(...marks));
  }
  // The smaller spots lie on top, so that each can be clicked.
  const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
  const placed = doubts.filter(({ box }) => box && picture);
  for (const doubt of placed.sort((one, other) => area(other) - area(one))) {
    doubt.marks.push(sheet.querySelector(".paper").appendChild(overlay("spot", doubt.box)));
  }
  for (const { kind, marks } of doubts) for (const mark of marks) mark.dataset.kind = mark.title = kind;
  addDoubts(doubts);
}

export function showPage(page, mode) {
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
    page.verified_by && `${mode === "fast" ? "from" : "checked against"} ${WITNESSES[page.verified_by]}`,
  ];
  sheet.querySelector(".facts").textContent = facts.filter(Boolean).join(" · ");
  const warnings = page.warnings.map((warning) => element("li", { textContent: explain(warning) }));
  sheet.querySelector(".warnings").append(...warnings);
  fillPicture(sheet, page);
  fillWords(sheet, page);
  markDoubts(sheet, page, mode);
  byId("pages").append(sheet);
  if (isFlagged(page)) {
    byId("flagged").append(element("a", { href: `#${sheet.id}`, textContent: name }));
    byId("flagged").hidden = false;
  }
}

export function clearPages() {
  for (const image of document.querySelectorAll(".paper img")) URL.revokeObjectURL(image.src);
  byId("pages").replaceChildren();
  clearDoubts();
  for (const link of byId("flagged").querySelectorAll("a")) link.remove();
  byId("flagged").hidden = true;
}
