#!/usr/bin/env python3
"""Exits with 0 while the service in this container is ready, and otherwise with 1."""

import os
import sys
from http import HTTPStatus
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(os.environ.get("OCRSERVE_PORT") or 8000))
try:
    connection.request("GET", "/readyz")
    reply = connection.getresponse()
except OSError as error:
    sys.exit(f"The service does not answer: {error}")
print(reply.read().decode())
sys.exit(0 if reply.status == HTTPStatus.OK else 1)
