"""Cut every document in a folder into chunks for a search index, printed as JSON lines.

python folder_to_chunks.py documents/ [URL] > chunks.jsonl
"""

import asyncio
import json
import sys
from dataclasses import asdict
from pathlib import Path

from ocrserve.client import AsyncClient, ServiceError

AT_ONCE = 8


async def main(folder, *url):
    free = asyncio.Semaphore(AT_ONCE)

    async def cut(client, path):
        async with free:
            try:
                document = await client.chunks(path, chunk_size=1000)
            except ServiceError as error:
                print(f"{path}: {error}", file=sys.stderr)
                return False
        for notice in document.notices:
            print(f"{path}: {notice}", file=sys.stderr)
        for chunk in document.chunks:
            print(json.dumps({"file": str(path.relative_to(folder)), **asdict(chunk)}))
        return True

    async with AsyncClient(*url) as client:
        paths = sorted(filter(Path.is_file, Path(folder).rglob("*")))
        return all(await asyncio.gather(*(cut(client, path) for path in paths)))


if not asyncio.run(main(*sys.argv[1:])):
    sys.exit("Some files were not read.")
