"""A report, before it is set for the terminal, a page or a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from remem_lab.reports.seriousness import Graded, graded
from remem_lab.reports.tables import ReportTable

Chart = dict[str, Any]
"""A `title`, the `format` of its values, and Plotly's traces as `data`. Without an `axis`, x is time.

One that is `tall` gets more of the page. A trace whose `visible` is "legendonly" is drawn on request.
"""


class Surface(NamedTuple):
    """A figure over one or two keys of a grid."""

    title: str
    corner: str
    columns: list[str]
    rows: dict[str, list[float | None]]
    marked: tuple[str, str] | None
    """The row and the column of the best configuration."""
    halted: set[tuple[str, str]]
    """The cells in which a configuration halted."""

    def text(self, row: str, column: str) -> str:
        value, cell = self.rows[row][self.columns.index(column)], (row, column)
        return (
            "-" if value is None else f"{'*' * (self.marked == cell)}{value:.2f}{'†' * (cell in self.halted)}"
        )

    def shades(self) -> dict[str, list[float]]:
        """From -1 at the lowest value to 1 at the highest. Values that hardly differ stay pale."""
        known = [each for values in self.rows.values() for each in values if each is not None] or [0]
        middle, reach = (max(known) + min(known)) / 2, max((max(known) - min(known)) / 2, 0.1)
        return {
            row: [0.0 if value is None else (value - middle) / reach for value in values]
            for row, values in self.rows.items()
        }

    def as_table(self) -> ReportTable:
        cells = [[row, *(self.text(row, column) for column in self.columns)] for row in self.rows]
        return ReportTable(self.title, [self.corner, *self.columns], cells)


class BandDrawing(NamedTuple):
    """An entrant's score over time, within its interval. Both are SVG points in a square of 100."""

    name: str
    colour: str
    line: str
    band: str
    levels: tuple[str, str, str]
    dates: tuple[str, str]


class TrialSection(NamedTuple):
    tables: Sequence[ReportTable]
    conclusion: str
    key: str
    """How to read it."""
    bands: Sequence[BandDrawing]


@dataclass(frozen=True)
class Document:
    kind: str
    headline: str
    scope: str
    warnings: Sequence[str] = ()
    tables: Sequence[ReportTable] = ()
    """The main figures, which stand by the headline."""
    details: Sequence[ReportTable] = ()
    surfaces: Sequence[Surface] = ()
    charts: Sequence[Chart] = ()
    """The first stands under the headline."""
    appendix_charts: Sequence[Chart] = ()
    appendix: Sequence[ReportTable] = ()
    """Long tables, which only a page has room for."""
    trial: TrialSection | None = None
    caution: str = ""
    """What the headline must not be taken for. A command stands between backticks."""

    @property
    def graded_warnings(self) -> Graded:
        return graded(self.warnings)
