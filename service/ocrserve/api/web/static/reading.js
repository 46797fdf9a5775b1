// One file's reading: what has come back so far, and that as a document to convert.

import * as service from "./service.js";

const NOT_READ = { code: "not_read", message: "The reading was stopped before this page." };

export class Reading {
  start = null;
  summary = null;
  pages = [];
  #controller = new AbortController();

  constructor(file, options) {
    this.file = file;
    this.options = options;
  }

  get signal() {
    return this.#controller.signal;
  }

  stop() {
    this.#controller.abort();
  }

  async *lines() {
    for await (const line of service.read(this.file, this.options, this.signal)) {
      if (line.type === "start") this.start = line;
      if (line.type === "summary") this.summary = line;
      if (line.type === "page") {
        const { html, preview, markdown, ...page } = line;
        this.pages.push(page);
      }
      yield line;
    }
  }

  /** Pages that were never reached are marked as failed, so that no export hides a gap. */
  convert(format) {
    const { id, model, page_count, numbers } = this.start;
    // Only HTML shows figures; elsewhere they would be pages of base64.
    const withoutFigures = (page) => ({
      ...page,
      blocks: page.blocks.map(({ image, ...block }) => block),
    });
    const read = format === "html" ? this.pages : this.pages.map(withoutFigures);
    const unread = numbers
      .slice(read.length)
      .map((number) => ({ number, status: "failed", warnings: [NOT_READ] }));
    const document = {
      id,
      model,
      page_count,
      filename: this.summary?.filename ?? this.file.name,
      seconds: this.summary?.usage.seconds ?? 0,
      pages: [...read, ...unread],
    };
    return service.convert(document, format, this.file, this.options.password);
  }
}
