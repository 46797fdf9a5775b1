// Finds a page's doubts, and marks each in the text that a block is shown as.

import { element } from "./controls.js";

/** What rendering may put between two characters: spaces, Markdown's escapes, a table's bars. */
const BETWEEN = "[\\s\\\\|]*";

function holds([left, top, right, bottom], box) {
  const [x, y] = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
  return left <= x && x <= right && top <= y && y <= bottom;
}

/** In reading order. A block that the model left out counts as one doubt. */
export function doubtsOf(page, mode) {
  const boxes = page.blocks.flatMap((block) => block.doubts.map(({ box }) => box)).filter(Boolean);
  return page.blocks.flatMap((block, index) => {
    const [box] = block.boxes;
    const isAdded = mode !== "fast" && block.source !== "model" && page.pieces[index];
    if (isAdded && !block.doubts.length && !(box && boxes.some((each) => holds(each, box)))) {
      const text = block.cells?.map((cell) => cell.text).join(" ") ?? block.content;
      return [{ kind: "recovered", text, other: "", box, block, index, page }];
    }
    return block.doubts.map((doubt) => ({ ...doubt, block, index, page }));
  });
}

function pattern(text) {
  const characters = [...text.replace(/\s/g, "")];
  const escaped = characters.map((character) => `\\u{${character.codePointAt(0).toString(16)}}`);
  return new RegExp(escaped.join(BETWEEN), "gu");
}

const spanOf = (match) => ({ start: match.index, end: match.index + match[0].length });

/** The block's words, each with its place in the text. Maths is not found, and is skipped. */
function placeWords(words, text) {
  let from = 0;
  return words.flatMap((word) => {
    const match = Object.assign(pattern(word.text), { lastIndex: from }).exec(text);
    if (!match) return [];
    from = spanOf(match).end;
    return [{ ...spanOf(match), box: word.box }];
  });
}

/** Text that does not stand in the content is shown after the word that is printed before it. */
function gapFor({ box }, words) {
  const precedes = ([left, top, , bottom]) => {
    const middle = (top + bottom) / 2;
    return middle < box[1] || (middle < box[3] && left < box[0]);
  };
  const at = (box && words.findLast((word) => word.box && precedes(word.box))?.end) ?? 0;
  return { start: at, end: at };
}

/** The same words may stand in a block twice; the doubt's box tells which are meant. */
function locate(doubt, words, text) {
  if (!doubt.text.trim()) return gapFor(doubt, words);
  const isPrinted = doubt.other || doubt.kind === "recovered";
  const fit = ({ start }) => {
    const word = words.find((each) => each.start <= start && start < each.end);
    if (!word) return 0;
    const isThere = isPrinted ? word.box && doubt.box && holds(doubt.box, word.box) : !word.box;
    return (isThere ? 2 : 0) + (word.start === start ? 1 : 0);
  };
  const found = [...text.matchAll(pattern(doubt.text))].map(spanOf);
  return found.sort((one, other) => fit(other) - fit(one))[0] ?? { start: 0, end: text.length };
}

/** Not those of maths, or of a list item's own items. */
function textNodes(shown) {
  const walker = document.createTreeWalker(shown, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes.filter((node) => node.parentElement.closest("math, [data-block]") === shown);
}

function wrap(shown, { start, end }) {
  const marks = [];
  let offset = 0;
  for (const node of textNodes(shown)) {
    const [from, to] = [Math.max(start - offset, 0), Math.min(end - offset, node.length)];
    offset += node.length;
    if (start === end ? from > to || marks.length : from >= to) continue;
    const range = new Range();
    range.setStart(node, from);
    range.setEnd(node, to);
    marks.push(element("mark"));
    range.surroundContents(marks.at(-1));
  }
  if (!marks.length) marks.push(shown.appendChild(element("mark")));
  return marks;
}

/** Returns each doubt's `mark` elements, of which there are several if it spans cells or links. */
export function markText(shown, block, doubts) {
  const text = textNodes(shown).map((node) => node.data).join("");
  const words = placeWords(block.words ?? [], text);
  return doubts.map((doubt) => wrap(shown, locate(doubt, words, text)));
}
