"""The folder of stored runs. Each run is a folder of plain files in it, named by its number."""

import errno
import io
import json
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar
from zipfile import BadZipFile

import numpy as np
import polars as pl

from remem.errors import UserError
from remem.home import Home
from remem.scoring.curves import Curve, Curves
from remem.scoring.rounds import Scorecard
from remem.times import iso, wall_ms
from remem_lab.assignments import dotted
from remem_lab.backtest import frames
from remem_lab.research.runs.digests import digest, of_json
from remem_lab.research.runs.upgrading import amendments

FORMAT = 2
STRATEGY, MODEL, FILLS, ROUND_TRIPS = "strategy.py", "model.safetensors", "fills.csv", "round-trips.csv"
SCORES, PAYMENTS = "scores.npz", "payments.csv"
_RECORD, _CURVES = "run.json", "curves.npz"
_CHART_BUCKETS = 400

Kind = Literal["backtest", "sweep", "evaluation"]
Packed = TypeVar("Packed", Curve, Scorecard)


class Try(NamedTuple):
    """One configuration on one period. The same on other bars, or from another start, is another try."""

    configuration: str
    bars: str
    start: str | None


@dataclass(frozen=True, eq=False, repr=False)
class StoredRun:
    """Its public part is `id`, `kind`, `created`, `specification`, `summary`, `folder` and its frames."""

    id: int
    folder: Path
    kind: Kind
    created: str
    specification: dict[str, Any]
    summary: dict[str, Any]
    tries: list[str]
    """The fingerprint of each configuration that it tried."""
    caveats: Sequence[str] = ()
    """Warnings that an earlier release measured it differently."""
    corrections: Mapping[str, object] = field(default_factory=dict)
    """Settings, by dotted key, that were in effect though its specification says otherwise."""
    redefined: Mapping[str, str] = field(default_factory=dict)
    """For each figure that meant something else when it was stored: a sentence that says what."""

    @property
    def settings_in_effect(self) -> dict[str, Any]:
        return dict(dotted(self.specification["settings"])) | dict(self.corrections)

    @property
    def name(self) -> str:
        return str(self.specification.get("portfolio") or self.strategy)

    @property
    def strategy(self) -> str:
        return str(self.specification["strategy"]["name"])

    @property
    def grid(self) -> dict[str, list[Any]]:
        """The values that a sweep tried, by key. Empty for any other run."""
        return dict(self.specification["sweep"]["grid"]) if self.kind == "sweep" else {}

    @cached_property
    def curves(self) -> Curves:
        """Thinned for charts. The daily returns are whole."""
        return Curves(*self._unpacked(_CURVES, Curve, Curves._fields))

    @cached_property
    def cards(self) -> dict[str, Scorecard]:
        """Each round's score, by entrant of its forecast trial."""
        if not (names := self.summary.get("skill")):
            return {}
        return dict(zip(names, self._unpacked(SCORES, Scorecard, range(len(names))), strict=True))

    @property
    def skill(self) -> pl.DataFrame:
        return frames.skill_frame(self.summary.get("skill", {}))

    def _unpacked(self, file: str, kind: type[Packed], names: Iterable[object]) -> list[Packed]:
        try:
            with np.load(io.BytesIO(self.read(file))) as arrays:
                return [kind(**_fields_of(name, arrays)) for name in names]
        except (ValueError, TypeError, EOFError, BadZipFile):
            raise _damaged(self.folder) from None

    @property
    def fills(self) -> pl.DataFrame:
        return self._frame(FILLS, frames.FILL_COLUMNS)

    @property
    def payments(self) -> pl.DataFrame:
        if self.kind == "backtest" and not self._is_margin:
            return pl.DataFrame(schema=dict(frames.PAYMENT_COLUMNS))
        return self._frame(PAYMENTS, frames.PAYMENT_COLUMNS)

    @property
    def _is_margin(self) -> bool:
        return "liquidations" in self.summary

    @property
    def round_trips(self) -> pl.DataFrame:
        if self.kind == "backtest" and "round_trips" not in self.summary:
            raise UserError(
                f"Run {self.id} was stored without its round trips. "
                f"`repeat({self.id}).result.round_trips` works them out."
            )
        return self._frame(ROUND_TRIPS, frames.trip_columns(self._is_margin))

    @property
    def redefinitions(self) -> list[str]:
        return list(dict.fromkeys(self.redefined.values()))

    @property
    def _a_kind(self) -> str:
        return "an evaluation" if self.kind == "evaluation" else f"a {self.kind}"

    def _frame(self, name: str, columns: frames.Columns) -> pl.DataFrame:
        if self.kind != "backtest":
            raise UserError(
                f"Run {self.id} is {self._a_kind}, which keeps no trades. Backtest one configuration."
            )
        try:
            return frames.from_csv(self.read(name), columns)
        except pl.exceptions.PolarsError:
            raise _damaged(self.folder) from None

    def read(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError as error:
            raise UserError(f"Cannot read {self.folder / name}: {error.strerror}.") from None

    def as_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("id", "kind", "created", "specification", "summary")}

    @property
    def record(self) -> dict[str, Any]:
        """All that its report shows, but for the curves."""
        more = ("name", "grid", "folder", "caveats", "redefinitions")
        return self.as_json() | {key: getattr(self, key) for key in more}

    def __repr__(self) -> str:
        return f"<run {self.id}, {self._a_kind} of {self.name}: {self.summary['net_return']:+.2%} net>"

    def _repr_html_(self) -> str:
        from remem_lab.reports import notebook, runs

        return notebook.cell(runs.run_document(self.record, self.curves, self.cards, self.folder.parents[1]))


@dataclass(frozen=True)
class RunStore:
    root: Path

    def add(
        self,
        kind: Kind,
        specification: Mapping[str, Any],
        summary: Mapping[str, Any],
        tries: list[str],
        curves: Curves,
        files: Mapping[str, bytes],
    ) -> int:
        """A run appears whole or not at all, and any number of processes may add at once."""
        thinned = ((name, curve.thinned(_CHART_BUCKETS)) for name, curve in curves._asdict().items())
        contents = {**files, _CURVES: _packed(thinned)}
        record = {
            "format": FORMAT,
            "kind": kind,
            "created": iso(wall_ms()),
            "specification": specification,
            "summary": summary,
            "tries": tries,
            "files": {name: digest([content]) for name, content in contents.items()},
        }
        contents[_RECORD] = json.dumps(record, indent=1).encode()
        Home(self.root.parent).make_private()
        self.root.mkdir(mode=0o700, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=self.root))  # which only its owner may read
        try:
            for name, content in contents.items():
                (draft / name).write_bytes(content)
            return self._publish(draft)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _publish(self, draft: Path) -> int:
        """A rename onto a folder with files in it fails, so no two writers get one number."""
        number = max(self._numbers(), default=0) + 1
        while True:
            try:
                draft.rename(self.root / str(number))
            except OSError as error:
                if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                    raise
                number += 1
            else:
                return number

    def get(self, wanted: int | str) -> StoredRun:
        """By its number, or "last"."""
        numbers, name = {str(number): number for number in self._numbers()}, str(wanted).strip().lstrip("#")
        if not numbers:
            raise UserError(f"No run is stored in {self.root}. Run a backtest, or name another --home.")
        if name != "last" and name not in numbers:
            raise UserError(
                f"There is no run {str(wanted)!r} in {self.root}. Give a number from `remem runs list`, "
                "or last."
            )
        return self._open(max(numbers.values()) if name == "last" else numbers[name])

    def newest_first(self, on_damage: Callable[[str], object] = lambda _: None) -> Iterator[StoredRun]:
        """One that cannot be read hides no other."""
        for number in sorted(self._numbers(), reverse=True):
            try:
                yield self._open(number)
            except UserError as error:
                on_damage(str(error))

    def tried_on(self, data: Mapping[str, Any], strategies: Collection[str]) -> set[Try]:
        """Any strategy's tries on bars that overlap these, and those strategies' own on any period."""
        return {
            each
            for run in self.newest_first()
            if _overlap(run.specification["data"], data)
            or (run.strategy in strategies and run.specification["data"].keys() & data.keys())
            for each in tries_of(run.tries, run.specification["data"], run.specification["asked"]["from"])
        }

    def files(self) -> list[Path]:
        return sorted(path for number in self._numbers() for path in (self.root / str(number)).glob("[!.]*"))

    def damaged_files(self) -> Iterator[Path]:
        """Those that are missing, or no longer as they were stored."""
        for folder in (self.root / str(number) for number in sorted(self._numbers())):
            try:
                digests = dict(json.loads((folder / _RECORD).read_bytes()).get("files", {}))
            except (OSError, ValueError, AttributeError, TypeError):
                yield folder / _RECORD
                continue
            yield from (
                folder / name for name, stored in digests.items() if _digest_of(folder / name) != stored
            )

    def _numbers(self) -> list[int]:
        return [int(path.name) for path in self.root.glob("[1-9]*") if path.name.isdecimal()]

    def _open(self, number: int) -> StoredRun:
        folder = self.root / str(number)
        try:
            record = json.loads((folder / _RECORD).read_bytes())
            if record["format"] > FORMAT:
                raise UserError(f"Run {number} was stored by a newer release. Upgrade to read it.")
            parts = {key: record[key] for key in ("kind", "created", "specification", "summary", "tries")}
            return StoredRun(number, folder, **parts | amendments(number, record))
        except PermissionError:
            raise UserError(f"Cannot read run {number} in {folder}. Check its permissions.") from None
        except (OSError, ValueError, LookupError, TypeError):
            raise _damaged(folder) from None


def tries_of(fingerprints: Iterable[str], data: Mapping[str, Any], start: str | None) -> set[Try]:
    bars = of_json(data)
    return {Try(fingerprint, bars, start) for fingerprint in fingerprints}


def _overlap(data: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Both are as a specification describes bars. Its times sort as text."""
    return any(
        data[symbol]["from"] < other[symbol]["to"] and other[symbol]["from"] < data[symbol]["to"]
        for symbol in data.keys() & other.keys()
    )


def _damaged(folder: Path) -> UserError:
    return UserError(f"Run {folder.name} is damaged. Delete {folder}, and run it again if you need it.")


def _digest_of(path: Path) -> str | None:
    try:
        return digest([path.read_bytes()])
    except OSError:
        return None


def packed_cards(cards: Mapping[str, Scorecard]) -> bytes:
    """By their places, as the summary has the entrants' names."""
    return _packed(enumerate(cards.values()))


def _fields_of(name: object, arrays: Mapping[str, Any]) -> dict[str, Any]:
    prefix = f"{name}."
    return {key.removeprefix(prefix): arrays[key][()] for key in arrays if key.startswith(prefix)}


def _packed(named: Iterable[tuple[object, Packed]]) -> bytes:
    arrays = {
        f"{name}.{key}": value
        for name, each in named
        for key, value in asdict(each).items()
        if value is not None
    }
    np.savez(packed := io.BytesIO(), **arrays)
    return packed.getvalue()
