"""The bounded window of pages that are being read, shared fairly between keys and documents."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from ocrserve import metrics
from ocrserve.pipeline.keys import ANONYMOUS


@dataclass(eq=False)
class Lane:
    """One document's claim on the window."""

    background: bool = False
    running: int = 0
    waiting: deque[asyncio.Future[None]] = field(default_factory=deque)
    owner: str = ANONYMOUS


class PageWindow:
    """Gives each free slot to the owner with the fewest pages running.

    Among that owner's documents, those in the foreground go first, and then the one with the
    fewest pages running. So a newcomer takes the next slot however many pages others have queued,
    and a document that is alone has them all.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._free = size
        self._running: Counter[str] = Counter()
        self._waiting: dict[str, list[Lane]] = {}

    @asynccontextmanager
    async def slot(self, lane: Lane) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        if not lane.waiting:
            self._waiting.setdefault(lane.owner, []).append(lane)
        lane.waiting.append(turn)
        self._grant()
        try:
            await turn
            yield
        finally:
            # A cancelled turn never had the slot, and is dropped when it comes up.
            if not turn.cancelled():
                self._count(lane, -1)
                self._grant()

    def _grant(self) -> None:
        while self._free and self._waiting:
            owner = min(self._waiting, key=lambda owner: self._running[owner])
            lanes = self._waiting.pop(owner)
            lane = min(lanes, key=lambda lane: (lane.background, lane.running))
            turn = lane.waiting.popleft()
            # The lane and its owner go to the back of the line, so that equals take turns.
            lanes.remove(lane)
            if lane.waiting:
                lanes.append(lane)
            if lanes:
                self._waiting[owner] = lanes
            if not turn.cancelled():
                turn.set_result(None)
                self._count(lane, 1)

    def _count(self, lane: Lane, slots: int) -> None:
        lane.running += slots
        self._running[lane.owner] += slots
        self._free -= slots
        metrics.PAGES_RUNNING.inc(slots)
