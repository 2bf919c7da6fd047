"""Places boxes in columns, so that arrows run from left to right and pass behind no box."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

# In pixels.
COLUMN_GAP, ROW_GAP, MARGIN = 48, 16, 24
SWEEPS = 3  # Each moves every box toward its neighbours, from left to right and back.


class Size(NamedTuple):
    width: int
    height: int


class Lane(NamedTuple):
    """The room that the arrows from one box take in a column that they only cross."""

    source: Hashable
    column: int


class Layout:
    """Takes the size of each box, and the source and target of each arrow."""

    def __init__(
        self, sizes: Mapping[Hashable, Size], arrows: Iterable[tuple[Hashable, Hashable]]
    ) -> None:
        self._sizes, arrows = dict(sizes), list(arrows)
        self._column = _choose_columns(sizes, arrows)
        self._before: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._after: dict[Hashable, list[Hashable]] = defaultdict(list)
        for source, target in arrows:
            for lane in (lanes := self._lanes(source, target)):
                self._sizes[lane], self._column[lane] = Size(0, 0), lane.column
            for left, right in pairwise([source, *lanes, target]):
                self._after[left].append(right)
                self._before[right].append(left)
        columns: list[list[Hashable]] = [[] for _ in range(max(self._column.values()) + 1)]
        for key in self._sizes:
            columns[self._column[key]].append(key)

        self._widths = [max(self._sizes[key].width for key in column) for column in columns]
        self._middle: dict[Hashable, float] = dict.fromkeys(self._sizes, 0)
        for column in columns:
            self._stack(column, {})
        for _ in range(SWEEPS):
            for column in reversed(columns):
                self._stack(column, self._after)
            for column in columns:
                self._stack(column, self._before)
        top = min(self._middle[key] - size.height / 2 for key, size in self._sizes.items())
        self._middle = {key: middle - top + MARGIN for key, middle in self._middle.items()}
        bottom = max(self._middle[key] + size.height / 2 for key, size in self._sizes.items())
        self.size = Size(self._left(len(columns)) - COLUMN_GAP + MARGIN, round(bottom) + MARGIN)

    def corner(self, key: Hashable) -> tuple[int, int]:
        """The top left corner of a box."""
        top = self._middle[key] - self._sizes[key].height / 2
        return self._left(self._column[key]), round(top)

    def path(self, source: Hashable, target: Hashable) -> str:
        """An arrow as SVG's path data: straight across each column, and curved between two."""
        start = self.corner(source)[0] + self._sizes[source].width
        parts = [f"M{start} {self._middle[source]:.0f}"]
        for left, right in pairwise([source, *self._lanes(source, target), target]):
            x1 = self._left(self._column[left] + 1) - COLUMN_GAP
            x2, y1, y2 = self._left(self._column[right]), self._middle[left], self._middle[right]
            # The curve ends a little early, so that the arrow's head sits on a straight line.
            bend = COLUMN_GAP // 2
            parts.append(f"H{x1}C{x1 + bend} {y1:.0f} {x2 - bend - 6} {y2:.0f} {x2 - 8} {y2:.0f}")
        return "".join(parts) + "h2"

    def _lanes(self, source: Hashable, target: Hashable) -> list[Lane]:
        return [Lane(source, n) for n in range(self._column[source] + 1, self._column[target])]

    def _left(self, column: int) -> int:
        return MARGIN + sum(self._widths[:column]) + column * COLUMN_GAP

    def _stack(self, column: list[Hashable], neighbours: Mapping[Hashable, list[Hashable]]) -> None:
        """Puts each box as near to the height of its neighbours as the others let it."""
        wanted = {
            key: fmean(self._middle[other] for other in neighbours.get(key) or [key])
            for key in column
        }
        column.sort(key=wanted.__getitem__)
        # Where the column would have to start for each box to get its wish, if all were packed.
        offsets, height = {}, 0
        for key in column:
            offsets[key] = height + self._sizes[key].height / 2
            height += self._sizes[key].height + ROW_GAP
        # Boxes that would overlap form a run, which moves as one to the mean of their wishes.
        runs: list[list[float]] = []
        for key in column:
            runs.append([wanted[key] - offsets[key]])
            while len(runs) > 1 and fmean(runs[-2]) > fmean(runs[-1]):
                runs[-2:] = [runs[-2] + runs[-1]]
        starts = [start for run in runs for start in [fmean(run)] * len(run)]
        for key, start in zip(column, starts, strict=True):
            self._middle[key] = start + offsets[key]


def _choose_columns(
    keys: Iterable[Hashable], arrows: list[tuple[Hashable, Hashable]]
) -> dict[Hashable, int]:
    sources: dict[Hashable, list[Hashable]] = {key: [] for key in keys}
    for source, target in arrows:
        sources[target].append(source)
    columns: dict[Hashable, int] = {}
    for key in _sources_first(sources):
        columns[key] = max((columns[source] + 1 for source in sources[key]), default=0)
    # A box that waits for nothing moves up to the first box that waits for it.
    for key in sources:
        later = [column for target, column in columns.items() if key in sources[target]]
        if later and not sources[key]:
            columns[key] = min(later) - 1
    return columns


def _sources_first(sources: dict[Hashable, list[Hashable]]) -> list[Hashable]:
    """Jobs form no cycles, but groups can. One arrow of each is then removed from `sources`."""
    while True:
        try:
            return list(TopologicalSorter(sources).static_order())
        except CycleError as error:
            source, target = error.args[1][:2]
            sources[target].remove(source)
