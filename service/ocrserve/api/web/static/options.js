// The one form of options. It stands under the drop zone, and then above the file's pages.

import { byId } from "./controls.js";

const form = byId("options");

export const chosenOptions = () => Object.fromEntries(new FormData(form));

/** Pages and rotation belong to one file. The mode stays, and the status line names it. */
export function showOptionsForNextFile() {
  const { mode } = chosenOptions();
  form.reset();
  form.elements.mode.value = mode;
  byId("choose").after(form);
}

export function showOptions(options) {
  for (const [name, value] of Object.entries(options)) form.elements[name].value = value;
  const { pages, mode, rotate } = form.elements;
  const label = (select) => select.selectedOptions[0].textContent;
  const facts = [
    pages.value.trim() ? `Pages ${pages.value}` : "All pages",
    label(mode),
    rotate.value !== "auto" && `Rotation: ${label(rotate)}`,
  ];
  byId("chosen").textContent = facts.filter(Boolean).join(" · ");
  byId("settings").open = false;
  byId("settings").append(form);
}

export function editOptions() {
  byId("settings").open = true;
  form.elements.pages.focus();
  form.elements.pages.select();
}
