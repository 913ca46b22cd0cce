"""Where imported and downloaded candles go: a home's store, or a folder of files."""

import gzip
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from remem.errors import UserError
from remem.files import ReadOptions, read_funding, survey_candles
from remem.files.findings import Findings, warn
from remem.files.made_up import VENUE_MARKER
from remem.home import Home, write_atomically
from remem.market.candles import COLUMNS, Candles
from remem.market.funding import Funding, Settlement
from remem.money import plain, to_decimal
from remem.runtime.database import Database
from remem.times import interval_name, iso, to_datetime
from remem_feed.archive import months
from remem_feed.store import MIGRATIONS, CandleStore


class Destination(Protocol):
    def claim_venue(self, venue: str) -> None: ...

    def read(self, symbol: str, start: int, end: int) -> Candles: ...

    def add(self, candles: Candles) -> int:
        """Returns how many were new. A candle that is already there is never changed."""


@contextmanager
def home_store(home: Home, interval: int) -> Iterator[CandleStore]:
    """The feed's store, while no feed runs."""
    with home.claim("feed"), closing(Database(home.store("feed"), MIGRATIONS)) as database:
        store = CandleStore(database)
        store.require_interval(interval)
        yield store


def import_candles(store: CandleStore, series: Sequence[Candles], skip_bad_rows: bool) -> list[int]:
    """How many of each were new. One conflict with a stored candle refuses them all."""
    findings = Findings()
    for candles in series:
        held = store.read(candles.symbol, int(candles.open_time[0]), int(candles.known_at[-1]))
        _, ours, theirs = np.intersect1d(held.open_time, candles.open_time, return_indices=True)
        old, new = held[ours], candles[theirs]
        differ = np.flatnonzero(
            np.any([getattr(old, name) != getattr(new, name) for name in COLUMNS], axis=0)
        )
        findings.add_faults(len(differ), (_conflict(old, new, at) for at in differ.tolist()))
    findings.settle(skip_bad_rows, "Nothing was imported. Use another --home")
    warn(findings.notes)
    return [store.add(candles) for candles in series]


def _conflict(old: Candles, new: Candles, at: int) -> str:
    name = next(name for name in COLUMNS if getattr(old, name)[at] != getattr(new, name)[at])
    stored, offered = (plain(to_decimal(getattr(candles, name)[at])) for candles in (old, new))
    return (
        f"{old.symbol} at {iso(old.open_time[at])}: the {name} {offered} conflicts with the stored {stored}"
    )


@dataclass(frozen=True)
class CandleFolder:
    """A file for each symbol and month, in the form that `--data` reads fastest, and one of its funding."""

    folder: Path
    interval: int

    def claim_venue(self, venue: str) -> None:
        if not self._marker.exists():
            self._write(self._marker, venue.encode())
        elif (held := self._marker.read_text()) != venue:
            raise UserError(f"{self.folder} holds candles from {held}, not {venue}. Choose another --out.")

    def require_no_strangers(self) -> None:
        """Unclaimed files may be candles from anywhere, and `--data` reads a folder with those inside it."""
        for outer in self.folder.resolve().parents:
            if (outer / self._marker.name).exists():
                raise UserError(
                    f"{self.folder} is inside {outer}, which holds candles. Choose another --out."
                )
        if not self._marker.exists() and any(self.folder.glob("[!.]*")):
            raise UserError(f"{self.folder} holds other files. Choose a new or empty folder for --out.")

    @property
    def _marker(self) -> Path:
        return self.folder / VENUE_MARKER

    def read(self, symbol: str, start: int, end: int) -> Candles:
        parts = [self._month(symbol, month) for month, _ in months(start, end)]
        return Candles.join(parts).between(start, end)

    def add(self, candles: Candles) -> int:
        added = 0
        for month, end in months(int(candles.open_time[0]), int(candles.open_time[-1]) + 1):
            held = self._month(candles.symbol, month)
            merged = held.filled_from(candles.between(month, end))
            if len(merged) > len(held):
                frame = pl.DataFrame({name: getattr(merged, name) for name in COLUMNS})
                self._write_table(self._path(candles.symbol, month), frame)
                added += len(merged) - len(held)
        return added

    def funding(self, symbol: str) -> Funding:
        if not (path := self._funding_path(symbol)).exists():
            return Funding.from_rows(symbol)
        return read_funding([path], ReadOptions(symbol), tell=lambda notes: None)[symbol]

    def add_funding(self, symbol: str, rows: Sequence[Settlement]) -> int:
        """Returns how many were new. The title names the unit, which a squeeze's rates leave in doubt."""
        held = self.funding(symbol)
        merged = held.with_rows(rows)
        columns = {
            "funding_time": merged.times,
            "funding_rate_fraction": merged.rates,
            "mark_price": merged.marks,
        }
        self._write_table(self._funding_path(symbol), pl.DataFrame(columns))
        return len(merged) - len(held)

    def _funding_path(self, symbol: str) -> Path:
        return self.folder / f"{symbol}-funding.csv.gz"

    def _write_table(self, path: Path, frame: pl.DataFrame) -> None:
        self._write(path, gzip.compress(frame.write_csv(float_scientific=False).encode(), 4, mtime=0))

    def _path(self, symbol: str, month: int) -> Path:
        return self.folder / f"{symbol}-{interval_name(self.interval)}-{to_datetime(month):%Y-%m}.csv.gz"

    def _month(self, symbol: str, month: int) -> Candles:
        if not (path := self._path(symbol, month)).exists():
            return Candles.from_rows(symbol, self.interval, [])
        surveys, _ = survey_candles([path], ReadOptions(symbol, interval_name(self.interval)))
        return surveys[0].candles

    def _write(self, path: Path, content: bytes) -> None:
        try:
            write_atomically(path, content)
        except OSError as error:
            raise UserError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
