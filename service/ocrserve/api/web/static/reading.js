// One file's reading: what has come back so far, over one request or several.

import * as service from "./service.js";

const SECOND = 1000;

export const isFlagged = (page) => page.status === "partial" || page.status === "failed";

/** A blob, unlike a data URI, is one that the browser can keep on disk. */
function jpeg(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Blob([bytes], { type: "image/jpeg" });
}

/** Such as `5-9,12-12`. */
function ranges(numbers) {
  const firsts = numbers.filter((number, index) => numbers[index - 1] !== number - 1);
  const lasts = numbers.filter((number, index) => numbers[index + 1] !== number + 1);
  return firsts.map((first, index) => `${first}-${lasts[index]}`).join();
}

export class Reading {
  /** The first request's `start` line. */
  start = null;
  pages = [];
  seconds = 0;
  running = false;
  /** Why the last request ended early, in words. */
  failure = null;
  #controller = new AbortController();

  constructor(file, options, password) {
    Object.assign(this, { file, options, password });
  }

  get signal() {
    return this.#controller.signal;
  }

  get numbers() {
    return this.start?.numbers ?? [];
  }

  get unread() {
    return this.numbers.slice(this.pages.length);
  }

  get isComplete() {
    return Boolean(this.start) && !this.unread.length;
  }

  begin() {
    this.#controller = new AbortController();
    Object.assign(this, { running: true, failure: null });
  }

  end() {
    this.running = false;
  }

  stop() {
    this.#controller.abort();
  }

  /** Asks for the unread pages. Yields null when the service has begun, and then each page. */
  async *read() {
    const options = { ...this.options, password: this.password ?? "", images: "embed", words: true };
    if (this.start) options.pages = ranges(this.unread);
    const earlier = this.seconds;
    let began;
    try {
      for await (const line of service.read(this.file, options, this.signal)) {
        if (line.type === "start") {
          began = performance.now();
          this.start ??= line;
          yield null;
        } else if (line.type === "page") {
          const { markdown, preview, ...page } = line;
          this.pages.push({ ...page, preview: preview && jpeg(preview) });
          yield this.pages.at(-1);
        }
      }
    } catch (error) {
      // The service judges each request by itself, but an earlier one may have read pages.
      const someRead = this.pages.some((page) => page.status !== "failed");
      if (!(error.code === "no_page_readable" && someRead)) throw error;
    } finally {
      if (began) this.seconds = earlier + (performance.now() - began) / SECOND;
    }
  }
}
