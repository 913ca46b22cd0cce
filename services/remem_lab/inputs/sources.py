"""The files that a backtest reads."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from remem.errors import UserError
from remem.files import ReadOptions, read_candles, read_series, series_from_frame
from remem.files.made_up import has_made_up_candles
from remem.files.options import INFER
from remem.market.candles import Candles
from remem.market.funding import Funding
from remem.market.series import Series
from remem.settings.series import SeriesSettings
from remem.text import first_few
from remem_lab.backtest.backtesting import Backtest
from remem_lab.inputs.funding import funding_of, require_perpetuals
from remem_lab.inputs.history import read_history
from remem_lab.inputs.notes import read_notes

_LISTS = ("data", "history", "news", "sentiment", "trades", "notes", "funding")
_FILES = ("model", "replies")
_MADE_UP = (
    "Prices from `remem data sample` are made up, so this says nothing about a real market. "
    "`remem data download` fetches real ones."
)


@dataclass(frozen=True)
class Sources:
    """Frames from Python have no files, and leave `data` or `history` empty."""

    data: Sequence[Path] = ()
    options: ReadOptions = INFER
    history: Sequence[Path] = ()
    news: Sequence[Path] = ()
    sentiment: Sequence[Path] = ()
    trades: Sequence[Path] = ()
    notes: Sequence[Path] = ()
    model: Path | None = None
    replies: Path | None = None
    """Where a language model's replies are recorded, if one speaks."""
    series_frames: Mapping[str, Any] = field(default_factory=dict)
    """By name. The settings name the files of the other series."""
    funding: Sequence[Path] = ()
    funding_frames: Mapping[str, Any] = field(default_factory=dict)

    def read_market(self) -> list[Candles]:
        return read_candles(self.data, self.options)

    def supply(self, plans: Sequence[Backtest], market: Sequence[Candles]) -> list[Backtest]:
        """Give each plan the history, the notes, the funding, its series and, if it uses one, the model."""
        for plan in plans:
            _require_watched(plan, market)
        traded = [candles for candles in market if candles.symbol not in plans[0].settings.market.watch]
        notes = read_notes(traded, self.options, self.news, self.sentiment, self.trades, self.notes)
        history = read_history(self.history, self.options)
        funding = self.read_funding(plans, market)
        caveats = [_MADE_UP] if has_made_up_candles(self.data) else []
        # Where `hybrid` and `rl` run side by side, the model is the hybrid's. An agent has its parameter.
        for_an_agent = None if self.model and any(plan.needs_policy for plan in plans) else self.model
        return [
            replace(
                plan, notes=notes, history=history or plan.history, funding=funding, caveats=caveats
            ).with_model(self.model if plan.needs_policy else for_an_agent, market[0].interval)
            for plan in self.with_series(plans)
        ]

    def read_funding(self, plans: Sequence[Backtest], market: Sequence[Candles]) -> dict[str, Funding]:
        if self.funding or self.funding_frames:
            require_perpetuals(plans)
        return funding_of(market, self.funding, self.funding_frames, self.options)

    def with_series(self, plans: Sequence[Backtest]) -> list[Backtest]:
        """Each as its own settings have it, which in a sweep may differ."""

        @cache
        def read(name: str, settings: SeriesSettings) -> Series:
            if name in self.series_frames:
                return series_from_frame(name, self.series_frames[name], settings)
            return read_series(name, settings, self.options)

        def series_of(plan: Backtest) -> dict[str, Series]:
            tables = dict.fromkeys(self.series_frames, SeriesSettings()) | plan.settings.series
            return {name: read(name, settings) for name, settings in tables.items()}

        return [replace(plan, series=series_of(plan)) for plan in plans]

    def as_json(self) -> dict[str, Any]:
        """With absolute paths, so that they can be found from any folder."""
        lists = {name: [str(path.absolute()) for path in getattr(self, name)] for name in _LISTS}
        files = {name: (path := getattr(self, name)) and str(path.absolute()) for name in _FILES}
        return {**lists, **files, "options": asdict(self.options)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        paths: dict[str, Any] = {name: [*map(Path, stored.get(name, ()))] for name in _LISTS}
        paths |= {name: stored[name] and Path(stored[name]) for name in _FILES}
        return cls(options=ReadOptions(**stored["options"]), **paths)


def _require_watched(plan: Backtest, market: Sequence[Candles]) -> None:
    """A misspelt name would leave the symbol that was meant to be traded."""
    symbols = [candles.symbol for candles in market]
    if missing := [symbol for symbol in plan.settings.market.watch if symbol not in symbols]:
        raise UserError(
            f"market.watch names {', '.join(missing)}, and the data has only {first_few(symbols, 10)}. "
            "Add its candles to --data, or watch none with --set 'market.watch=[]'."
        )
    plan.settings.market.without_watched(symbols)
