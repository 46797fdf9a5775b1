"""Accounts set a currency's sign at the far left of its cell, close to the amount before."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise

from ocrserve.document import Cell
from ocrserve.similarity import is_currency_sign


class Signs:
    """Where one table writes them."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        texts: dict[int, list[str]] = defaultdict(list)
        for cell in cells:
            texts[cell.column] += [cell.text] if cell.text and cell.column_span == 1 else []
        self._columns = {n for n, own in texts.items() if own and all(map(is_currency_sign, own))}
        self._trail = any(text[1:] and _ends_in_one(text) for own in texts.values() for text in own)

    def in_place(self, row: Mapping[int, str]) -> dict[int, str]:
        """The texts of a row that was put back, by column, with their signs where those belong."""
        texts = dict(row)
        filled = [column for column, text in row.items() if text]
        trail = self._trail or not filled or _ends_in_one(row[filled[-1]])
        for column, following in () if trail else pairwise(filled):
            if _ends_in_one(text := texts[column]) and not is_currency_sign(texts[following][0]):
                texts[column], texts[following] = text[:-1], f"{text[-1]} {texts[following]}"
        for column in (column for column in self._columns if texts.get(column) == ""):
            before, after = texts.get(column - 1, ""), texts.get(column + 1, "")
            if is_currency_sign(after[:1]):
                texts[column], texts[column + 1] = after[0], after[1:]
            elif _ends_in_one(before):
                texts[column], texts[column - 1] = before[-1], before[:-1]
        return {column: text.strip() for column, text in texts.items()}


def _ends_in_one(text: str) -> bool:
    return is_currency_sign(text[-1:])
