// Says how far a reading has come, and offers the controls that fit.

import { byId, counted, toast } from "./controls.js";
import { isFlagged } from "./reading.js";

const MODES = { fast: "fast mode", plain: "text only" };

function headline({ pages, numbers, start, running, isComplete, seconds }) {
  if (!start) return running ? "Sending…" : "Not read";
  const share = `${pages.length} of ${counted(numbers.length, "page")}`;
  if (running) return `Reading: ${share} done`;
  if (!isComplete) return `Stopped after ${share}`;
  if (pages.every((page) => page.status === "failed")) return "No page could be read";
  const part = numbers.length < start.page_count ? `${numbers.length} of ` : "";
  return `${part}${counted(start.page_count, "page")} in ${seconds.toFixed(1)} s`;
}

function showInterruption({ pages, numbers, running, isComplete, failure }) {
  const resumable = pages.length > 0 && !isComplete;
  const kept = resumable && `${pages.length} of ${counted(numbers.length, "page")} read and kept.`;
  const text = running || (isComplete && !failure) ? "" : (failure ?? "The reading was stopped.");
  const alert = byId("error");
  if (failure && alert.hidden && scrollY) toast("The reading stopped. The reason is at the top.");
  alert.hidden = !text;
  alert.classList.toggle("failed", Boolean(failure));
  alert.querySelector("p").textContent = text && [text, kept].filter(Boolean).join(" ");
  byId("retry").textContent = resumable ? `Continue from page ${numbers[pages.length]}` : "Try again";
}

export function showProgress(reading) {
  const { pages, numbers, running } = reading;
  const flagged = pages.filter(isFlagged).length;
  const facts = [headline(reading), MODES[reading.options.mode], flagged && `${flagged} flagged`];
  byId("status").textContent = facts.filter(Boolean).join(" · ");
  Object.assign(byId("progress"), { max: numbers.length || 1, value: pages.length, hidden: !running });
  const wasOnStop = document.activeElement === byId("stop");
  byId("pending").hidden = !running;
  byId("stop").hidden = !running;
  byId("export").hidden = running || !pages.length;
  byId("view").hidden = !pages.length;
  byId("again").disabled = running;
  if (wasOnStop && !running) byId("filename").focus({ preventScroll: true });
  showInterruption(reading);
}
