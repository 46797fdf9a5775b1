// Every request that the page makes. URLs are relative, so that a proxy may add a prefix.

const KEY_ITEM = "ocrserve.key";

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

async function post(url, body, signal) {
  const response = await fetch(url, { method: "POST", headers: authorization(), body, signal });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  problem.detail ??= `The server answered with status ${response.status}.`;
  throw new Problem(problem, Number(response.headers.get("Retry-After")));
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
  let pending = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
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
  throw new Problem({ detail: "The connection ended before the document did." });
}

/** What was read, in a format. Only a searchable PDF needs the file again. */
export async function convert(document, format, file, password) {
  const parts = [JSON.stringify({ document, password }), "\n", format === "pdf" ? file : ""];
  const response = await post(`ui/export?format=${format}`, new Blob(parts));
  return response.blob();
}
