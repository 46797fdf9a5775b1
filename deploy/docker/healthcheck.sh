#!/bin/sh
# Docker reserves exit statuses other than 0 and 1.
curl --fail --silent --show-error --noproxy '*' \
    "http://127.0.0.1:${OCRSERVE_PORT:-8000}/readyz" || exit 1
