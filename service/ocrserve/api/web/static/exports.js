// The menu that copies and downloads the result.

import { byId, element, toast } from "./controls.js";

const FORMATS = [
  { format: "markdown", label: "Markdown", suffix: ".md" },
  { format: "text", label: "Plain text", suffix: ".txt" },
  { format: "json", label: "JSON", suffix: ".json" },
  { format: "html", label: "HTML", suffix: ".html" },
  { format: "pdf", label: "Searchable PDF", suffix: ".searchable.pdf" },
];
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

/** `convert(format)` resolves to a Blob, and `filename()` gives the name of what was read. */
export function setUpExports(convert, filename) {
  const menu = byId("export");
  const close = () => {
    menu.open = false;
    menu.querySelector("summary").focus();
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
        toast(error.message);
      } finally {
        button.removeAttribute("aria-busy");
      }
    });
    return button;
  }

  for (const { format, label, suffix } of FORMATS) {
    const row = element("li");
    row.append(element("span", { textContent: label }));
    const copyIt = () => copy(convert(format)).then(() => toast(`${label} copied.`));
    const saveIt = async () => {
      const name = filename().replace(/\.[^.]+$/, "") + suffix;
      download(await convert(format), name);
    };
    if (format !== "pdf") row.append(action("Copy", label, copyIt));
    row.append(action("Download", label, saveIt));
    byId("formats").append(row);
  }

  menu.addEventListener("keydown", (event) => event.key === "Escape" && close());
  addEventListener("pointerdown", (event) => {
    if (!menu.contains(event.target)) menu.open = false;
  });
}
