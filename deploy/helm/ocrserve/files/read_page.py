"""`helm test`: sends the known image to the service at the given URL, and checks the text."""

import io
import os
import sys

import httpx

from ocrserve.pipeline import known_image

TIMEOUT_SECONDS = 600


def main(url: str) -> None:
    page = io.BytesIO()
    known_image.draw().save(page, "PNG")
    keys = os.environ.get("OCRSERVE_API_KEYS", "").replace(",", " ").split()
    try:
        reply = httpx.post(
            f"{url}/ocr",
            params={"verify": "false"},  # Or the line reader would mend what the model misread.
            files={"file": ("page.png", page.getvalue())},
            headers={"X-API-Key": keys[0]} if keys else {},
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
        )
    except httpx.HTTPError as error:
        sys.exit(f"{url} does not answer ({error}); wait until a pod is ready.")
    if reply.status_code != httpx.codes.OK:
        sys.exit(f"{url} answered {reply.status_code}: {reply.text}")
    markdown = reply.json()["markdown"]
    if not known_image.is_read_in(markdown):
        sys.exit(f"The page was misread: {markdown!r} is not {known_image.TEXT!r}.")
    print(f"Read: {markdown}")


if __name__ == "__main__":
    main(sys.argv[1])
