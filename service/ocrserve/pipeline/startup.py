"""The last step of a start: the model reads the known image, and is judged on its own words."""

import asyncio
import logging
from dataclasses import replace

from ocrserve.dialects import Dialect
from ocrserve.engine import progress
from ocrserve.engine.base import Generation
from ocrserve.errors import PageError, StartupError
from ocrserve.ingest import Ingestor, Slice, Source, Target
from ocrserve.options import Mode
from ocrserve.pipeline import known_image
from ocrserve.pipeline.attempt import attempt
from ocrserve.pipeline.spool import Spool
from ocrserve.pipeline.supervisor import Supervisor
from ocrserve.settings import Settings

MAX_TOKENS = 256
LEAST_SIDE = 1024
"""With a smaller `--render-side`, the page would be neither tiled nor legible."""
TIMEOUT_SECONDS = 1800
_QUOTED_CHARACTERS = 80

log = logging.getLogger(__name__)


async def check_known_image(
    settings: Settings,
    engine: Supervisor,
    dialect: Dialect,
    target: Target,
    ingestor: Ingestor,
    spool: Spool,
) -> None:
    """Raises StartupError unless the model reads it, or the settings skip it."""
    if settings.stand_in:
        log.warning("The weights are declared a stand-in: what is read will be gibberish")
        return
    if not settings.known_image:
        log.warning("The known image is skipped, so nothing has shown that the model can read")
        return
    progress.enter(progress.Stage.KNOWN_IMAGE)
    target = replace(target, side=max(target.side, LEAST_SIDE))
    page = await _model_input(target, ingestor, spool)
    first = await _read(engine, dialect, target, page, Mode.LAYOUT)
    if known_image.is_read_in(first):
        return
    if dialect.has_plain_prompt and known_image.is_read_in(
        await _read(engine, dialect, target, page, Mode.PLAIN)
    ):
        log.warning(
            "The model read the known image only with the plain prompt, and with the layout "
            "prompt wrote %r: check some results, and run `ocrserve doctor`",
            first[:_QUOTED_CHARACTERS],
        )
        return
    raise StartupError(
        f"The model misread the known image as {first[:_QUOTED_CHARACTERS]!r}: run "
        "`ocrserve doctor`, then try --no-fused-ops; --no-known-image skips this check, and "
        "--stand-in declares that the weights are not real."
    )


async def _model_input(target: Target, ingestor: Ingestor, spool: Spool) -> Slice:
    """By the way that every page takes."""
    with spool.file() as path:
        await asyncio.to_thread(lambda: known_image.draw().save(path, "PNG"))
        source = Source(path)
        try:
            survey = await ingestor.survey(source, 1, target, rotation=0, witness=False)
            return (await ingestor.view(survey, survey.parts[0])).slice
        except PageError as error:
            raise StartupError(f"The known image could not be drawn. {error.message}") from error
        finally:
            await ingestor.release(source)


async def _read(
    engine: Supervisor, dialect: Dialect, target: Target, page: Slice, mode: Mode
) -> str:
    generation = Generation(
        prompt=dialect.prompt(mode),
        image=page.image,
        chat=dialect.chat,
        processor_args=dialect.processor_args(target.side),
        max_tokens=MAX_TOKENS,
    )
    deadline = asyncio.get_running_loop().time() + TIMEOUT_SECONDS
    try:
        async with engine.guard():
            result = await attempt(
                engine, dialect, generation, page, mode=mode, text_layer="", deadline=deadline
            )
    except PageError as error:
        raise StartupError(
            "The engine refused the known image: check its arguments, such as --max-model-len. "
            f"{error.message}"
        ) from error
    return " ".join(block.content for block in result.blocks)
