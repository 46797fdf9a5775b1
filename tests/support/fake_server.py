"""`ocrserve serve` on the fake engine: `python -m tests.support.fake_server [FLAGS]`."""

import argparse
import asyncio
import os
import pickle
import sys
from dataclasses import replace

from ocrserve import logs
from ocrserve.cli.flags import add_settings, settings_from
from ocrserve.errors import EngineFailed, StartupError


def repeat_pages(after):
    """Later pages are copies of the first ones, so that a long reply takes seconds to prepare."""
    from ocrserve.pipeline import Pipeline

    read_page, first = Pipeline.read_page, {}

    async def read_or_copy(self, source, options, lane, number, *rest, **more):
        original = (number - 1) % after + 1
        if original not in first:
            reading = read_page(self, source, options, lane, original, *rest, **more)
            first[original] = asyncio.ensure_future(reading)
        page = await asyncio.shield(first[original])
        # A copy shares no memory with its original, as pages that were really read share none.
        copied = await asyncio.to_thread(lambda: pickle.loads(pickle.dumps(page)))  # noqa: S301
        return replace(copied, number=number)

    Pipeline.read_page = read_or_copy


def main():
    # Imported here because the rasteriser processes may import this module again.
    from ocrserve.server import serve
    from tests.support.articles import read_article
    from tests.support.documents import number_on
    from tests.support.fake_engine import FakeEngine, read_number

    parser = argparse.ArgumentParser()
    parser.add_argument("--seconds-per-page", type=float, default=0.0)
    parser.add_argument("--fatal-page", type=int, help="the page with this number kills the engine")
    parser.add_argument("--journal", help="a file that gets the number of every page that is read")
    parser.add_argument("--articles", action="store_true", help="pages are from articles.py")
    parser.add_argument("--repeat-after", type=int, help="read only this many pages, ever")
    add_settings(parser)
    arguments = parser.parse_args()

    def answer(generation):
        number = number_on(generation.image)
        if arguments.journal:
            with open(arguments.journal, "a") as journal:
                journal.write(f"{number} {os.getpid()}\n")
        if number == arguments.fatal_page:
            engine.alive = False
            raise EngineFailed("The engine died.")
        return (read_article if arguments.articles else read_number)(generation)

    if arguments.repeat_after:
        repeat_pages(arguments.repeat_after)

    settings = settings_from(arguments, [])
    logs.configure(settings.log_format, settings.log_level)
    engine = FakeEngine(answer, arguments.seconds_per_page)
    try:
        serve(settings, engine)
    except StartupError as error:
        sys.exit(f"ocrserve: {error}")


if __name__ == "__main__":
    main()
