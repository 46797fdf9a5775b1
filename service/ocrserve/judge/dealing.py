"""Deals the words of a table's row to its cells by where they are printed.

Cells share words, and a printed line can run across several of them. So the text alone does not
tell which cell a word is from, but the cells' order does.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from ocrserve.boxes import centre, union
from ocrserve.judge.passages import Passage, Printed, Token, extent
from ocrserve.judge.placing import Spots
from ocrserve.judge.regions import Regions
from ocrserve.judge.strips import Strips

Prints = dict[Token, Printed]


def dealt(regions: Regions, placed: Spots, words: Iterable[Printed]) -> Spots:
    """New spots for the words of each row that a deal puts in the order of its cells."""
    if not (rows := list(_rows(regions.of))):
        return {}
    found = {(offset, word.key): word for word, offset in placed.items()}
    taken = {at for offset, key in found for at in range(offset, offset + len(key))}
    loose = Strips((word.box, word) for word in words if word not in placed)

    def prints_of(row: list[Passage]) -> Prints:
        tokens = (token for cell in row for token in cell.tokens)
        return {token: word for token in tokens if (word := found.get((token.offset, token.key)))}

    # One row can be in order either way, so all of a table's rows vote on its direction.
    leftwards: Counter[int] = Counter()
    for row, own in zip(rows, map(prints_of, rows), strict=True):
        leftwards[row[0].block] += _in_order(own, -1) - _in_order(own, 1)
    spots: Spots = {}
    for row in rows:
        own, way = prints_of(row), -1 if leftwards[row[0].block] > 0 else 1
        tokens = [token for cell in row for token in cell.tokens]
        tokens = [t for t in tokens if t in own or taken.isdisjoint(range(*extent([t])))]
        if len(own) == len(tokens) and _in_order(own, way):
            continue
        region = regions.of[max(row, key=lambda cell: cell.place.row)]
        # A row that was paired with no print could be anywhere in its table.
        near = loose.within(union(region.near)) if region.inside else ()
        printed = [*own.values(), *(word for word in near if word not in spots)]
        if _in_order(deal := own | _deal(tokens, printed, way), way):
            for token, word in deal.items():
                found[token.offset, token.key], spots[word] = word, token.offset
    return spots


def _rows(passages: Iterable[Passage]) -> Iterator[list[Passage]]:
    """A tall cell is in each row that it spans."""
    row: list[Passage] = []
    cells = (passage for passage in passages if passage.cell)
    for (table, number), group in groupby(cells, key=lambda cell: (cell.block, cell.place.row)):
        tall = (c for c in row if c.block == table and c.place.row + c.place.row_span > number)
        row = sorted([*tall, *group], key=lambda cell: cell.place.column)
        yield row


def _deal(tokens: Iterable[Token], words: Iterable[Printed], way: int) -> Prints:
    """Only of the words that are printed as often as they are written. Leftwards, `way` is -1."""
    written, printed = defaultdict(list), defaultdict(list)
    for token in tokens:
        written[token.key].append(token)
    for word in sorted(words, key=lambda word: way * centre(word.box)[0]):
        printed[word.key].append(word)
    deal: Prints = {}
    for key in (key for key, equal in written.items() if len(equal) == len(printed[key])):
        pairs = zip(written[key], printed[key], strict=True)
        for _, group in groupby(pairs, key=lambda pair: pair[0].passage):
            hand = dict(group)
            as_read = sorted(hand.values(), key=lambda word: (word.line.box[1], word.index))
            deal.update(zip(hand, as_read, strict=True))
    return deal


def _in_order(prints: Prints, way: int) -> bool:
    """No cell has a word beyond one of the next cell's."""
    places = sorted((t.passage.place.column, way * centre(w.box)[0]) for t, w in prints.items())
    return all(one <= other for (_, one), (_, other) in pairwise(places))
