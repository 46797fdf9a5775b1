"""Read a PDF through LiteLLM: python litellm_ocr.py scan.pdf [URL]"""

import base64
import os
import sys
from pathlib import Path

import litellm

encoded = base64.b64encode(Path(sys.argv[1]).read_bytes()).decode()
url = sys.argv[2] if len(sys.argv) > 2 else "http://127.0.0.1:8000"

response = litellm.ocr(
    model="mistral/mistral-ocr-latest",
    api_base=f"{url}/v1",
    api_key=os.environ.get("OCRSERVE_API_KEY", "none"),
    document={"type": "document_url", "document_url": f"data:application/pdf;base64,{encoded}"},
)
print("\n\n".join(page.markdown for page in response.pages))
