// The menu that copies and downloads the result.

import { byId, element, toast } from "./controls.js";
import { convert, figureDefinitions } from "./converting.js";
import { checkService } from "./health.js";
import { explain } from "./wording.js";

const FORMATS = [
  { format: "markdown", label: "Markdown", suffix: ".md" },
  { format: "text", label: "Plain text", suffix: ".txt" },
  { format: "json", label: "JSON", suffix: ".json" },
  { format: "html", label: "HTML", suffix: ".html" },
  { format: "pdf", label: "Searchable PDF", suffix: ".searchable.pdf", binary: true },
  { format: "xlsx", label: "Excel tables", suffix: ".xlsx", binary: true },
  { format: "chunks", label: "RAG chunks", suffix: ".chunks.json" },
  { format: "hocr", label: "hOCR", suffix: ".hocr" },
];
const KEY_REFUSED = "The key was not accepted. Enter another under API key, at the top.";
const DOWNLOAD_MILLISECONDS = 60_000;

async function copy(blob) {
  const text = blob.then((content) => content.text());
  if (navigator.clipboard && window.ClipboardItem) {
    // Safari allows this only during the click, so the clipboard is given a promise.
    const plain = text.then((content) => new Blob([content], { type: "text/plain" }));
    await Promise.all([text, navigator.clipboard.write([new ClipboardItem({ "text/plain": plain })])]);
    return;
  }
  // A page served over plain HTTP has no clipboard API.
  const area = element("textarea", { value: await text, className: "offscreen" });
  document.body.append(area);
  area.select();
  const copied = document.execCommand("copy");
  area.remove();
  if (!copied) throw new Error("The browser refused to copy. Download it instead.");
}

function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MILLISECONDS);
}

/** `current()` gives the reading that is on the screen. */
export function setUpExports(current) {
  const menu = byId("export");
  const close = () => {
    menu.open = false;
    menu.querySelector("summary").focus({ preventScroll: true });
  };

  function action(verb, label, work) {
    const button = element("button", { type: "button", className: "button", textContent: verb });
    button.setAttribute("aria-label", `${verb} ${label}`);
    button.addEventListener("click", async () => {
      if (button.getAttribute("aria-busy")) return;
      button.setAttribute("aria-busy", "true");
      try {
        await work();
        close();
      } catch (error) {
        toast(error.code === "unauthorized" ? KEY_REFUSED : explain(error));
        checkService();
      } finally {
        button.removeAttribute("aria-busy");
      }
    });
    return button;
  }

  for (const { format, label, suffix, binary } of FORMATS) {
    const row = element("li");
    row.append(element("span", { textContent: label }));
    const figures = (reading) => (format === "markdown" ? figureDefinitions(reading) : []);
    const copyIt = async () => {
      const note = figures(current()).length ? " Download it to have the figures too." : "";
      await copy(convert(current(), format));
      toast(`${label} copied.${note}`);
    };
    const saveIt = async () => {
      const reading = current();
      const blob = await convert(reading, format);
      const name = reading.file.name.replace(/\.[^.]+$/, "") + suffix;
      download(new Blob([blob, ...figures(reading)], { type: blob.type }), name);
    };
    if (!binary) row.append(action("Copy", label, copyIt));
    row.append(action("Download", label, saveIt));
    byId("formats").append(row);
  }

  // The menu takes the place of Stop, and so gets the second click of a double click on that.
  menu.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
  menu.addEventListener("keydown", (event) => event.key === "Escape" && close());
  addEventListener("pointerdown", (event) => {
    if (!menu.contains(event.target)) menu.open = false;
  });
}
