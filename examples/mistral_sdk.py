"""Read a PDF with Mistral's SDK, both ways: python mistral_sdk.py scan.pdf [URL]"""

import base64
import os
import sys
from pathlib import Path

from mistralai.client import Mistral

path = Path(sys.argv[1])
url = sys.argv[2] if len(sys.argv) > 2 else "http://127.0.0.1:8000"
client = Mistral(server_url=url, api_key=os.environ.get("OCRSERVE_API_KEY", "none"))


def read(document_url):
    response = client.ocr.process(
        model="mistral-ocr-latest", document={"type": "document_url", "document_url": document_url}
    )
    return "\n\n".join(page.markdown for page in response.pages)


# In the request, as a data URI.
print(read("data:application/pdf;base64," + base64.b64encode(path.read_bytes()).decode()))

# Uploaded first, and then named by a signed URL.
with path.open("rb") as content:
    file = client.files.upload(file={"file_name": path.name, "content": content}, purpose="ocr")
try:
    print(read(client.files.get_signed_url(file_id=file.id).url))
finally:
    client.files.delete(file_id=file.id)
