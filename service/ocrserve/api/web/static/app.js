// Takes a file from the user to the screen.

import { askSecret, byId, onFile, toast } from "./controls.js";
import { setUpExports } from "./exports.js";
import { checkService, serviceInfo, watchService } from "./health.js";
import { linkBlocks, showView } from "./linking.js";
import { chosenOptions, editOptions, showOptions, showOptionsForNextFile } from "./options.js";
import { clearPages, showPage } from "./pages.js";
import { showProgress } from "./progress.js";
import { Reading } from "./reading.js";
import { setUpReview } from "./review.js";
import { Problem, apiKey } from "./service.js";
import { explain } from "./wording.js";

const MEBIBYTE = 1024 * 1024;
const SECOND = 1000;
const WAIT_SECONDS = 3;
const WAITS = { overloaded: "The service is busy", not_ready: "The model is not ready yet" };
const OPTION_ERRORS = ["invalid_option", "too_many_pages"];
const KEY_KEPT = "It is kept in this tab only.";

let current = null;
/** The last reading with pages that left the screen, so that one slip loses nothing. */
let previous = null;

async function askForKey(text) {
  const key = await askSecret("API key", `${text} ${KEY_KEPT}`, apiKey.get());
  if (key !== null) apiKey.set(key);
  return key !== null;
}

function pause(seconds, signal) {
  return new Promise((resolve) => {
    setTimeout(resolve, seconds * SECOND);
    signal.addEventListener("abort", resolve);
  });
}

/** Resolves to whether the request is worth sending again. */
async function remedy(reading, problem) {
  if (problem.code === "unauthorized") {
    return askForKey(apiKey.get() ? "That key was not accepted." : "This service needs a key.");
  }
  if (problem.code === "password_required" || problem.code === "wrong_password") {
    const text = reading.password ? "That password is wrong." : "This PDF is locked.";
    reading.password = await askSecret("PDF password", text);
    return reading.password !== null;
  }
  if (!(problem.code in WAITS)) return false;
  byId("status").textContent = `${WAITS[problem.code]}. Waiting…`;
  await pause(Math.min(problem.retryAfter || Infinity, WAIT_SECONDS), reading.signal);
  return true;
}

/** Saves an upload that the service is known to refuse. */
function checkBeforeSending(file) {
  const service = serviceInfo();
  const limit = service?.limits.max_upload_mb ?? Infinity;
  if (file.size > limit * MEBIBYTE) {
    throw new Problem({ detail: `The file is over ${limit} MiB. Split or compress it.` });
  }
  if (service?.requires_key && !apiKey.get()) throw new Problem({ code: "unauthorized" });
}

async function follow(reading) {
  for (;;) {
    reading.signal.throwIfAborted();
    showProgress(reading);
    try {
      checkBeforeSending(reading.file);
      for await (const page of reading.read()) {
        if (page) showPage(page, reading.options.mode);
        showProgress(reading);
      }
      return;
    } catch (error) {
      if (!(error instanceof Problem && (await remedy(reading, error)))) throw error;
    }
  }
}

/** Reads the pages that are still missing. */
async function run(reading) {
  reading.begin();
  try {
    await follow(reading);
  } catch (error) {
    if (reading.signal.aborted) return;
    reading.failure = explain(error);
    if (OPTION_ERRORS.includes(error.code)) editOptions();
    checkService();
  } finally {
    reading.end();
    if (reading === current) showProgress(reading);
  }
}

/** Puts a reading on the screen; without one, the form for a new file. */
function show(reading) {
  current?.stop();
  if (current?.pages.length) previous = current;
  if (previous === reading) previous = null;
  current = reading;
  clearPages();
  toast("");
  document.title = reading ? `${reading.file.name} · ocrserve` : "ocrserve";
  byId("welcome").hidden = Boolean(reading);
  byId("result").hidden = !reading;
  byId("export").open = false;
  byId("back").hidden = !previous;
  byId("back").textContent = `← Back to ${previous?.file.name}`;
  byId(reading ? "file-bar" : "welcome").append(byId("back"));
  if (reading) {
    byId("filename").textContent = reading.file.name;
    showOptions(reading.options);
    for (const page of reading.pages) showPage(page, reading.options.mode);
    showProgress(reading);
  } else {
    showOptionsForNextFile();
  }
  scrollTo(0, 0);
  byId(reading ? "filename" : "choose").focus();
}

function read(file, password = null) {
  show(new Reading(file, chosenOptions(), password));
  run(current);
}

const hasWork = (reading) => Boolean(reading?.running || reading?.pages.length);

onFile((file, pasted) => {
  // A paste is easily made in the wrong window.
  const question = `Read the pasted file in place of ${current?.file.name}?`;
  if (pasted && hasWork(current) && !confirm(question)) return;
  if (current) showOptionsForNextFile();
  read(file);
});
addEventListener("beforeunload", (event) => {
  if (hasWork(current) || hasWork(previous)) event.preventDefault();
});

byId("key").addEventListener("click", () => askForKey("Needed if the service was given keys."));
byId("stop").addEventListener("click", () => current.stop());
byId("retry").addEventListener("click", () => {
  byId("filename").focus({ preventScroll: true });
  if (current.isComplete) read(current.file, current.password);
  else run(current);
});
byId("again").addEventListener("click", () => show(null));
byId("back").addEventListener("click", () => show(previous));
byId("options").addEventListener("submit", (event) => {
  event.preventDefault();
  if (current) read(current.file, current.password);
});
byId("view").addEventListener("change", (event) => showView(byId("pages"), event.target.value));

linkBlocks(byId("pages"));
setUpReview(byId("pages"));
setUpExports(() => current);
watchService();
