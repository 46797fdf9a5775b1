"""An engine for faults and load. It speaks DeepSeek-OCR-2's dialect."""

import asyncio
from itertools import islice

from ocrserve.engine.base import Chunk, EngineInfo
from ocrserve.errors import EngineFailed
from ocrserve.pipeline import known_image
from tests.support.documents import number_on

CHARACTERS_PER_TOKEN = 4
CHUNK_CHARACTERS = 64
CONTEXT_TOKENS = 7000
PROMPT_TOKENS = 1129
LOGPROB = -0.1


def block(text, label="text", box=(100, 90, 900, 130)):
    return f"<|ref|>{label}<|/ref|><|det|>[{list(box)}]<|/det|>\n{text}\n\n"


def read_number(generation):
    return block(f"This is page {number_on(generation.image)}")


class FakeEngine:
    """Its first answer is the known image's text; every later one is `answer(generation)`.

    An answer is a string or an endless iterable of characters, or it raises. Set `alive` to False
    to kill the engine, and `paused` to make it hold every reading.
    """

    def __init__(self, answer=read_number, seconds_per_page=0.0, page_window=8, known_text=None):
        self.answer = answer
        self.seconds_per_page = seconds_per_page
        self.page_window = page_window
        self.known_text = known_text or known_image.TEXT
        self.alive, self.paused = True, False
        self.running = self.most_running = self.aborted = self.tokens = 0

    async def start(self):
        architecture = "DeepseekOCR2ForCausalLM"
        return EngineInfo("fake", architecture, "cuda", "float32", self.page_window, can_ban=True)

    async def close(self):
        pass

    async def generate(self, generation):
        if self.known_text:
            text, self.known_text = self.known_text, None
            yield Chunk(block(text), 1, PROMPT_TOKENS, finish="stop")
            return
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        finished = False
        try:
            await asyncio.sleep(self.seconds_per_page)
            while self.paused and self.alive:
                await asyncio.sleep(0.01)
            if not self.alive:
                raise EngineFailed("The engine died.")
            for chunk in self._chunks(generation):
                self.tokens += chunk.tokens
                finished = chunk.finish is not None
                yield chunk
                await asyncio.sleep(0)
        finally:
            self.running -= 1
            self.aborted += not finished

    def _chunks(self, generation):
        characters = iter(self.answer(generation))
        room = (generation.max_tokens or CONTEXT_TOKENS) * CHARACTERS_PER_TOKEN
        finish = None
        while not finish:
            wanted = min(room, CHUNK_CHARACTERS)
            text = "".join(islice(characters, wanted))
            room -= len(text)
            finish = "stop" if len(text) < wanted else None if room else "length"
            starts = range(0, len(text), CHARACTERS_PER_TOKEN)
            scores = [(len(text[at : at + CHARACTERS_PER_TOKEN]), LOGPROB) for at in starts]
            logprobs = tuple(scores) if generation.logprobs else ()
            yield Chunk(text, len(starts), PROMPT_TOKENS, logprobs, finish)
