"""Finds a text in a long one without reading all of that each time."""

from bisect import bisect_left, bisect_right

import numpy as np

_NUMBER = np.dtype(">u8")
_WIDTH = _NUMBER.itemsize


def _low_bytes(text: str) -> bytes:
    """One for each letter. Letters that share theirs are told apart afterwards."""
    return np.frombuffer(text.encode("utf-32-le"), "<u4").astype(np.uint8).tobytes()


class Finder:
    def __init__(self, text: str) -> None:
        """The text's places are sorted by the letters that follow each, read as one number."""
        self._text = text
        padded = _low_bytes(text) + bytes(_WIDTH)
        numbers = np.ndarray(len(text), _NUMBER, padded, strides=(1,)).astype(np.uint64)
        order = np.argsort(numbers)
        self._places: list[int] = order.tolist()
        self._numbers: list[int] = numbers[order].tolist()
        self._found: dict[str, list[int]] = {}

    def places(self, key: str) -> list[int]:
        """Where the key starts, in order."""
        if key not in self._found:
            shift, span = self._rarest_part(_low_bytes(key))
            starts = (at - shift for at in self._places[span.start : span.stop] if at >= shift)
            self._found[key] = sorted(at for at in starts if self._text.startswith(key, at))
        return self._found[key]

    def _rarest_part(self, key: bytes) -> tuple[int, range]:
        """Many lines can open alike, as a log's do."""
        best = 0, range(len(self._places))
        for shift in range(0, len(key), _WIDTH):
            part = key[shift : shift + _WIDTH]
            first = bisect_left(self._numbers, int.from_bytes(part.ljust(_WIDTH, b"\0")))
            stop = bisect_right(self._numbers, int.from_bytes(part.ljust(_WIDTH, b"\xff")), first)
            if stop - first < len(best[1]):
                best = shift, range(first, stop)
            if stop - first <= 1:
                break
        return best
