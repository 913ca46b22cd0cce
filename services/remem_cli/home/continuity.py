"""Keeps a start without the bot's own settings from changing what its portfolios run."""

import sqlite3
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from remem.contracts.executor import EARLIER
from remem.errors import UserError
from remem.home import Home
from remem.runtime.integrity import reading
from remem.settings import Settings
from remem.settings.entries import read_entries
from remem.settings.loading import FILE_NAME, home_files
from remem.settings.portfolios import PortfolioSettings, with_defaults
from remem_cli.home.last_start import LastStart

_BOOKS = "SELECT portfolio, json_extract(body, '$.strategy'), json_extract(body, '$.time') FROM books"


def check_start(
    home: Home, settings: Settings, start: LastStart, *, is_chosen: bool, may_stop: bool = False
) -> list[str]:
    """Raises unless the user meant each change, by editing the file or choosing one. Returns warnings.

    With `may_stop`, only a portfolio that would go on with another strategy holds up the start.
    """
    last = last_start(home)
    own_file = last.file if last else next(filter(Path.is_file, reversed(home_files(home.root))), None)
    lost = lost_portfolios(home, settings, last)
    is_own = bool(start.file and own_file and start.file.resolve() == own_file.resolve())
    may_stop |= bool(start.file and not own_file and not last)  # it may be the bot's own file, edited
    unmeant = lost if not may_stop or lost.keys() & settings.running_portfolios.keys() else {}
    if is_own:
        unmeant = {name: fate for name, fate in unmeant.items() if last and name in last.from_environment}
    if unmeant and (is_own or not is_chosen):
        raise UserError(_refusal(home, start, own_file, unmeant, last, is_own))
    warnings = [f"The settings no longer have portfolio {name}: {fate}." for name, fate in lost.items()]
    if own_file and not start.file:
        warnings.append(f"No {FILE_NAME} was found. The last start read {own_file}; name it with --config.")
    if last and (lacking := [key for key in last.secrets if key not in start.secrets]):
        warnings.append(f"The last start had {', '.join(lacking)}, and this one has not.")
    return warnings


def last_start(home: Home) -> LastStart | None:
    """A damaged record counts as none. The executor's start replaces it."""
    with suppress(OSError, ValueError):
        return LastStart.read(home)
    return None


def lost_portfolios(home: Home, settings: Settings, last: LastStart | None) -> dict[str, str]:
    """What would become of each stored portfolio that these settings change by saying nothing of it."""
    stored, running, lost = _stored_strategies(home), settings.running_portfolios, {}
    before = _portfolios_of(last) if last else {}
    entered = _entered(home)
    for name, (label, is_current) in stored.items():
        if name in entered or EARLIER in name:
            continue
        named, now, was = settings.portfolios.get(name), running.get(name), before.get(name)
        if not (was if last else is_current) or (named and (named.strategy or not named.enabled)):
            continue
        if now is None:
            lost[name] = f"it ran {label}, and stops, with its books kept"
        elif now.strategy != label:
            lost[name] = f"it ran {label}, and {now.strategy} starts a new standing from fresh cash"
        elif was and not named and (was.params, was.llm) != (now.params, now.llm):
            lost[name] = f"it ran {label} with parameters or a model of its own, and gets the defaults"
    return lost


def _entered(home: Home) -> Collection[str]:
    with suppress(UserError):  # the services' own start names a file that cannot be read
        return read_entries(home.entries).portfolios
    return ()


def _portfolios_of(last: LastStart) -> dict[str, PortfolioSettings]:
    tables = last.settings.get("portfolios", {})
    return with_defaults({name: PortfolioSettings.model_construct(**table) for name, table in tables.items()})


def _stored_strategies(home: Home) -> dict[str, tuple[str, bool]]:
    """By portfolio: its strategy, and whether it traded the last bar. The first format had only defaults."""
    books = []
    with suppress(OSError, sqlite3.Error):  # the executor's own start names a store that cannot be read
        if home.store("executor").stat().st_size:
            with reading(home.store("executor")) as store:
                books = store.execute(_BOOKS).fetchall()
    newest = max((time or 0 for _, _, time in books), default=0)
    return {name: (label, (time or 0) == newest) for name, label, time in books if label}


def _refusal(
    home: Home,
    start: LastStart,
    own_file: Path | None,
    lost: dict[str, str],
    last: LastStart | None,
    is_own: bool,
) -> str:
    found = "No settings file was found"
    if start.file:
        is_known = not is_own and (own_file or last)
        lack = "is not the file" if is_known else "lacks some of the settings"
        found = f"{start.file} {lack} that this bot ran with"
    if own_file and not is_own:
        way_back = f"Its settings were in {own_file}. Name that file with --config."
    elif last:
        way_back = "Its settings came from the environment. Set those variables again."
    else:
        way_back = f"Start from the folder with its {FILE_NAME}, or name that file with --config."
    if home.last_start.exists():
        way_back += f" If they are gone, {home.last_start} lists them."
    return "\n".join(
        [
            f"{found}, so the bot in {home.root} was not started. It would have changed these portfolios:",
            *(f"  {name}: {fate}" for name, fate in lost.items()),
            way_back,
            "If you mean the change, give each a `strategy` or `enabled = false` in [portfolios.NAME].",
        ]
    )
