// Small pieces of interface that know nothing of documents.

const TOAST_MILLISECONDS = 2500;
const MILLISECONDS_PER_CHARACTER = 50;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/** Whether it is in the view of the text that is switched on. */
export function isShown(node) {
  const view = node?.closest(".rendered, .source");
  return Boolean(view?.classList.contains(byId("pages").dataset.view));
}

export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

let toastTimer;

export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  const duration = TOAST_MILLISECONDS + text.length * MILLISECONDS_PER_CHARACTER;
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), duration);
}

/** Resolves to what was typed, or to null if the dialog was dismissed. */
export function askSecret(title, text, value = "") {
  const dialog = byId("prompt");
  const input = dialog.querySelector("input");
  byId("prompt-title").textContent = title;
  byId("prompt-text").textContent = text;
  input.value = value;
  dialog.returnValue = "";
  if (!dialog.open) dialog.showModal();
  input.select();
  return new Promise((resolve) => {
    const answer = () => resolve(dialog.returnValue === "ok" ? input.value : null);
    dialog.addEventListener("close", answer, { once: true });
  });
}

/** Calls back with a file that is chosen, dropped anywhere or pasted, and whether it was pasted. */
export function onFile(callback) {
  const take = (files, pasted = false) => {
    if (!files.length || byId("prompt").open) return;
    callback(files[0], pasted);
    if (files.length > 1) toast("This page reads one file at a time, and took the first.");
  };
  const input = byId("file");
  byId("choose").addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    take([...input.files]);
    input.value = "";
  });
  addEventListener("paste", (event) => take(event.clipboardData.files, true));

  const showHint = (shown) => document.body.classList.toggle("dragging", shown);
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    showHint(true);
  });
  document.querySelector(".drop-hint").addEventListener("dragleave", () => showHint(false));
  addEventListener("drop", (event) => {
    showHint(false);
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    take(event.dataTransfer.files);
  });
}
