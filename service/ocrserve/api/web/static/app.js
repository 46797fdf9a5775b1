// Takes a file from the user to the screen.

import { askSecret, byId, counted, onFile, toast } from "./controls.js";
import { setUpExports } from "./exports.js";
import { linkBlocks } from "./linking.js";
import { clearPages, isFlagged, showPage } from "./pages.js";
import { Reading } from "./reading.js";
import { Problem, apiKey, info } from "./service.js";

const MEBIBYTE = 1024 * 1024;
const SECOND = 1000;
const INFO_SECONDS = 3;
const WAITS = { overloaded: "The service is busy", not_ready: "The model is not ready yet" };
const KEY_KEPT = "It is kept in this tab only.";
const LOST = "The connection to the service failed, or the file could not be opened.";

let service = null;
let current = null;

async function watchService() {
  const found = await info().catch(() => null);
  service = found ?? service;
  let text = found ? "Loading the model…" : "The service cannot be reached";
  if (found?.ready) {
    text = `${found.model} on ${found.device}${found.stand_in ? " (stand-in weights)" : ""}`;
  }
  byId("model").textContent = text;
  byId("model").classList.toggle("ready", Boolean(found?.ready));
  if (found) byId("limit").textContent = `, up to ${found.limits.max_upload_mb} MiB`;
  if (!found?.ready) setTimeout(watchService, INFO_SECONDS * SECOND);
}

async function askForKey(text) {
  const key = await askSecret("API key", `${text} ${KEY_KEPT}`, apiKey.get());
  if (key !== null) apiKey.set(key);
  return key !== null;
}

function showState(reading, running) {
  const done = reading.pages.length;
  const numbers = reading.start?.numbers ?? [];
  const flagged = reading.pages.filter(isFlagged).length;
  let text = numbers.length ? `Stopped after ${done} of ${numbers.length} pages` : "Not read";
  if (reading.summary) {
    text = `${counted(done, "page")} in ${reading.summary.usage.seconds.toFixed(1)} s`;
  } else if (running) {
    text = numbers.length ? `Reading: ${done} of ${counted(numbers.length, "page")} done` : "Sending…";
  }
  byId("status").textContent = flagged ? `${text} · ${flagged} flagged` : text;
  Object.assign(byId("progress"), { max: numbers.length || 1, value: done, hidden: !running });
  byId("pending").hidden = !running;
  byId("export").hidden = running || !done;
  byId("view").hidden = !done;
  const wasOnStop = document.activeElement === byId("stop");
  byId("stop").hidden = !running;
  byId("again").hidden = running;
  if (wasOnStop && !running) byId("again").focus();
}

function showResult(shown) {
  clearPages();
  byId("welcome").hidden = shown;
  byId("result").hidden = !shown;
  byId("error").hidden = true;
  byId("export").open = false;
  scrollTo(0, 0);
  byId(shown ? "filename" : "choose").focus();
}

function pause(seconds, signal) {
  return new Promise((resolve) => {
    setTimeout(resolve, seconds * SECOND);
    signal.addEventListener("abort", resolve);
  });
}

/** Resolves to whether the request is worth sending again. */
async function remedy(reading, problem) {
  if (reading.start) return false;
  if (problem.code === "unauthorized") {
    return askForKey(apiKey.get() ? "That key was not accepted." : "This service needs a key.");
  }
  if (problem.code === "password_required" || problem.code === "wrong_password") {
    const text = reading.options.password ? "That password is wrong." : "This PDF is locked.";
    reading.options.password = await askSecret("PDF password", text);
    return reading.options.password !== null;
  }
  if (!(problem.code in WAITS)) return false;
  byId("status").textContent = `${WAITS[problem.code]}. Waiting…`;
  await pause(problem.retryAfter || INFO_SECONDS, reading.signal);
  return true;
}

async function follow(reading) {
  const limit = service?.limits.max_upload_mb ?? Infinity;
  if (reading.file.size > limit * MEBIBYTE) {
    throw new Problem({ detail: `The file is over ${limit} MiB. Split or compress it.` });
  }
  for (;;) {
    reading.signal.throwIfAborted();
    showState(reading, true);
    try {
      if (service?.requires_key && !apiKey.get()) {
        throw new Problem({ code: "unauthorized", detail: "This service needs an API key." });
      }
      for await (const line of reading.lines()) {
        if (line.type === "page") showPage(line);
        if (line.type !== "keepalive") showState(reading, true);
      }
      return;
    } catch (error) {
      if (!(error instanceof Problem && (await remedy(reading, error)))) throw error;
    }
  }
}

async function read(file) {
  current?.stop();
  const options = { ...Object.fromEntries(new FormData(byId("options"))), images: "embed" };
  const reading = new Reading(file, options);
  current = reading;
  byId("filename").textContent = file.name;
  document.title = `${file.name} · ocrserve`;
  showResult(true);
  try {
    await follow(reading);
  } catch (error) {
    if (reading.signal.aborted) return;
    byId("error").querySelector("p").textContent = error instanceof Problem ? error.message : LOST;
    byId("error").hidden = false;
    if (reading.pages.length) toast("The reading stopped early. The reason is at the top.");
  } finally {
    if (reading === current) showState(reading, false);
  }
}

byId("key").addEventListener("click", () => askForKey("Needed if the service was given keys."));
byId("stop").addEventListener("click", () => current.stop());
byId("retry").addEventListener("click", () => read(current.file));
byId("again").addEventListener("click", () => {
  current = null;
  document.title = "ocrserve";
  showResult(false);
});
byId("options").addEventListener("submit", (event) => event.preventDefault());
byId("view").addEventListener("change", (event) => (byId("pages").dataset.view = event.target.value));

onFile(read);
linkBlocks(byId("pages"));
setUpExports((format) => current.convert(format), () => current.file.name);
watchService();
