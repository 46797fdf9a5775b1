"""`ocrserve serve` on the fake engine: `python -m tests.support.fake_server [FLAGS]`."""

import argparse
import os
import sys

from ocrserve import logs
from ocrserve.cli.flags import add_settings, settings_from
from ocrserve.errors import EngineFailed, StartupError


def main():
    # Imported here because the rasteriser processes may import this module again.
    from ocrserve.server import serve
    from tests.support.documents import number_on
    from tests.support.fake_engine import FakeEngine, read_number

    parser = argparse.ArgumentParser()
    parser.add_argument("--seconds-per-page", type=float, default=0.0)
    parser.add_argument("--fatal-page", type=int, help="the page with this number kills the engine")
    parser.add_argument("--journal", help="a file that gets the number of every page that is read")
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
        return read_number(generation)

    settings = settings_from(arguments, [])
    logs.configure(settings.log_format, settings.log_level)
    engine = FakeEngine(answer, arguments.seconds_per_page)
    try:
        serve(settings, engine)
    except StartupError as error:
        sys.exit(f"ocrserve: {error}")


if __name__ == "__main__":
    main()
