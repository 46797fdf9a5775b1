// The light that says whether the service can read, and how far its start has come.

import { byId } from "./controls.js";
import { info, readiness } from "./service.js";
import { firstSentence } from "./wording.js";

const READY_MILLISECONDS = 5000;
const WAITING_MILLISECONDS = 1000;
const IMAGES = ".pdf,image/*,.tif,.tiff,.heic,.heif,.jp2";
const OFFICE = ".doc,.docx,.odt,.rtf,.ppt,.pptx,.odp,.xls,.xlsx,.ods";

let service = null;

/** What /info last said. */
export const serviceInfo = () => service;

function light(state, text) {
  byId("model").dataset.state = state;
  if (byId("model").textContent !== text) byId("model").textContent = text;
}

function showLimits() {
  byId("limit").textContent = `, up to ${service.limits.max_upload_mb} MiB`;
  byId("file").accept = service.office ? `${IMAGES},${OFFICE}` : IMAGES;
}

export async function checkService() {
  try {
    const problem = await readiness();
    // It may have come back with another model or other limits.
    if (!service || (!problem && byId("model").dataset.state !== "ready")) {
      service = await info();
      showLimits();
    }
    byId("waited").textContent = problem?.stage ? `${problem.seconds} s` : "";
    if (problem?.stage) light("starting", `Starting: ${problem.stage}…`);
    else if (problem) light("down", `Not ready. ${firstSentence(problem.detail)}`);
    else light("ready", `${service.model} on ${service.device}${service.stand_in ? " (stand-in weights)" : ""}`);
  } catch {
    byId("waited").textContent = "";
    light("down", "The service cannot be reached");
  }
}

export async function watchService() {
  if (!document.hidden || !service) await checkService();
  const starting = byId("model").dataset.state === "starting";
  setTimeout(watchService, starting ? WAITING_MILLISECONDS : READY_MILLISECONDS);
}
