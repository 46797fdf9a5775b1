"""The bounded window of pages that are being read, shared fairly between documents."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from ocrserve import metrics


@dataclass(eq=False)
class Lane:
    """One document's claim on the window."""

    background: bool = False
    running: int = 0
    waiting: deque[asyncio.Future[None]] = field(default_factory=deque)


class PageWindow:
    """Gives each free slot to the foreground document with the fewest pages running.

    So a one-page request takes the next slot however many pages others have queued, and a
    document that is alone has them all.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._free = size
        self._lanes: list[Lane] = []
        metrics.PAGE_WINDOW.set(size)

    @asynccontextmanager
    async def slot(self, lane: Lane) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        if not lane.waiting:
            self._lanes.append(lane)
        lane.waiting.append(turn)
        self._grant()
        try:
            await turn
            yield
        finally:
            # A cancelled turn never had the slot, and is dropped when it comes up.
            if not turn.cancelled():
                lane.running -= 1
                self._free += 1
                metrics.PAGES_RUNNING.dec()
                self._grant()

    def _grant(self) -> None:
        while self._free and self._lanes:
            lane = min(self._lanes, key=lambda lane: (lane.background, lane.running))
            turn = lane.waiting.popleft()
            # To the back of the line, so that equals take turns.
            self._lanes.remove(lane)
            if lane.waiting:
                self._lanes.append(lane)
            if not turn.cancelled():
                turn.set_result(None)
                lane.running += 1
                self._free -= 1
                metrics.PAGES_RUNNING.inc()
