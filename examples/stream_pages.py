"""Print each page as it is read, with only httpx: python stream_pages.py scan.pdf [URL]"""

import json
import os
import sys

import httpx

url = sys.argv[2] if len(sys.argv) > 2 else "http://127.0.0.1:8000"
headers = {"X-API-Key": os.environ.get("OCRSERVE_API_KEY", "none")}

with (
    open(sys.argv[1], "rb") as file,
    httpx.stream(
        "POST", f"{url}/ocr?stream=true", files={"file": file}, headers=headers, timeout=60
    ) as response,
):
    if response.is_error:
        sys.exit(json.loads(response.read())["detail"])
    for line in map(json.loads, response.iter_lines()):
        if line["type"] == "page":
            print(f"--- page {line['number']}: {line['status']}", line["markdown"], sep="\n")
        elif line["type"] == "error":
            sys.exit(line["error"]["detail"])
        elif line["type"] == "summary":
            break
    else:
        sys.exit("The stream ended before the document did.")
