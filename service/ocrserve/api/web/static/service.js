// Every request that the page makes. URLs are relative, so that a proxy may add a prefix.

const KEY_ITEM = "ocrserve.key";
const PROBE_MILLISECONDS = 15_000;
const GATEWAY_STATUSES = [502, 503, 504];
export const UNREACHABLE = "unreachable";
const LOST = { code: UNREACHABLE, detail: "The connection to the service was lost." };
const NOT_SENT = {
  code: UNREACHABLE,
  detail: "The service cannot be reached, or the file has changed or moved since it was chosen.",
};

export class Problem extends Error {
  constructor({ code, detail }, retryAfter = 0) {
    super(detail);
    this.code = code;
    this.retryAfter = retryAfter;
  }
}

let key = "";
try {
  key = sessionStorage.getItem(KEY_ITEM) ?? "";
} catch {
  // Storage is blocked: the key lasts until the page is reloaded.
}

export const apiKey = {
  get: () => key,
  set(value) {
    key = value.trim();
    try {
      sessionStorage.setItem(KEY_ITEM, key);
    } catch {
      // As above.
    }
  },
};

function authorization() {
  // A header holds bytes, and the service compares them with the key's UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(key));
  return key ? { Authorization: `Bearer ${bytes}` } : {};
}

/** An answer that is no problem detail comes from a proxy. */
async function problemOf(response) {
  const code = GATEWAY_STATUSES.includes(response.status) ? UNREACHABLE : undefined;
  const problem = await response.json().catch(() => ({}));
  return { code, detail: `The server answered with status ${response.status}.`, ...problem };
}

const failWith = (problem) => () => Promise.reject(new Problem(problem));

async function post(url, body, signal) {
  const request = { method: "POST", headers: authorization(), body, signal };
  const response = await fetch(url, request).catch(failWith(NOT_SENT));
  if (response.ok) return response;
  throw new Problem(await problemOf(response), Number(response.headers.get("Retry-After")));
}

/** Resolves to null if the service is ready, and else to the problem that says why not. */
export async function readiness() {
  const response = await fetch("readyz", { signal: AbortSignal.timeout(PROBE_MILLISECONDS) });
  return response.ok ? null : problemOf(response);
}

export async function info() {
  const response = await fetch("info");
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

/** Yields the `start` line, each page and then the summary; throws if it gets no further. */
export async function* read(file, options, signal) {
  const form = new FormData();
  for (const [name, value] of Object.entries(options)) form.set(name, value);
  form.set("file", file);
  const response = await post("ui/read", form, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const nextPiece = () => reader.read().catch(failWith(LOST));
  let pending = "";
  for (let piece = await nextPiece(); !piece.done; piece = await nextPiece()) {
    const texts = piece.value.split("\n");
    texts[0] = pending + texts[0];
    pending = texts.pop();
    for (const line of texts.map((text) => JSON.parse(text))) {
      signal.throwIfAborted();
      if (line.type === "error") throw new Problem(line.error);
      yield line;
      if (line.type === "summary") return;
    }
  }
  throw new Problem(LOST);
}

/** What was read, in a format. Only a searchable PDF needs the file again. */
export async function convert(document, format, file, password) {
  const parts = [JSON.stringify({ document, password }), "\n", format === "pdf" ? file : ""];
  const response = await post(`ui/export?format=${format}`, new Blob(parts));
  return response.blob().catch(failWith(LOST));
}
