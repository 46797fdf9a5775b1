// A reading as a file in one of the service's formats.

import { isFlagged } from "./reading.js";
import * as service from "./service.js";

const NOT_READ = { code: "not_read", message: "The reading was stopped before this page." };
const WITH_FIGURES = ["html", "json"];
const WITH_WORDS = ["pdf", "hocr"];
const OFFLINE =
  "The service cannot be reached, and only it can write this format. " +
  "Your pages are kept here, and Markdown can still be exported.";

/** Pages that were never reached are marked as failed, so that no export hides a gap. */
function allPages(reading) {
  const unread = { status: "failed", warnings: [NOT_READ], blocks: [], pieces: {}, labels: {} };
  return [...reading.pages, ...reading.unread.map((number) => ({ ...unread, number }))];
}

/** Without what the format has no use for, since figures and words are most of the size. */
function pageToSend({ html, preview, pieces, labels, ...page }, format) {
  const blocks = page.blocks.map(({ image, words, ...block }, index) => {
    if (WITH_FIGURES.includes(format)) return { ...block, image };
    if (WITH_WORDS.includes(format)) return { ...block, words };
    return format === "markdown" ? { ...block, image: labels[index] } : block;
  });
  return { ...page, blocks };
}

/** The pages' own Markdown. Unlike the service, this joins no table or paragraph across pages. */
function markdownAsShown(pages) {
  const parts = pages.flatMap((page) => {
    const problem = page.status === "failed" ? "could not be read" : "may be incomplete or wrong";
    const reasons = page.warnings.map(({ message }) => message).join(" ");
    const notice = isFlagged(page) && `> ⚠ Page ${page.number} ${problem}: ${reasons}`;
    return [notice, Object.values(page.pieces).join("")];
  });
  return new Blob([parts.filter(Boolean).join("\n\n")], { type: "text/markdown" });
}

/** Resolves to a Blob. In Markdown, each figure is only a label. */
export async function convert(reading, format) {
  const { file, password, seconds, start } = reading;
  const pages = allPages(reading);
  const document = {
    id: start.id,
    model: start.model,
    page_count: start.page_count,
    filename: file.name,
    seconds,
    pages: pages.map((page) => pageToSend(page, format)),
  };
  try {
    return await service.convert(document, format, file, password);
  } catch (error) {
    if (format === "markdown") return markdownAsShown(pages);
    throw error.code === service.UNREACHABLE ? new service.Problem({ detail: OFFLINE }) : error;
  }
}

/** What gives the labels their pictures. It goes at the file's end, where it is in no one's way. */
export function figureDefinitions(reading) {
  return reading.pages.flatMap(({ labels, blocks }) =>
    Object.entries(labels).map(([index, label]) => `\n\n${label}: ${blocks[index].image}`),
  );
}
