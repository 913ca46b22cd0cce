"""Stored homes, and the ways in which files get damaged."""

import os
from pathlib import Path

from remem.home import Home
from remem.runtime.database import Database
from remem_cli.home.audit import audit_home
from remem_cli.home.backups import restore
from tests.support.bots import BUSY, settings_for

STORED = Path(__file__).parents[1] / "fixtures/home-1.tar.gz"
"""Thirty hours of trading on `whole_number_market`, with one note added."""
PAGE = 4096
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
"""Starts a command that file permissions bind."""


def full_home(folder):
    """With every kind of file that a bot leaves."""
    restore(STORED, home := Home(folder))
    Database(home.store("gateway"), [""]).close()
    for name in ("token", "peers", "id"):
        home.secret(name)
    (folder / "remem.toml").write_text('[market]\nsymbols = ["BTCUSDT"]\n')
    return home


def verify_home(home):
    """The faults as sentences, and what to say if there are none."""
    faults, summary = audit_home(home)
    return [str(fault) for fault in faults], summary


def stored_home_settings(url, values=None):
    return settings_for(url, ["BTCUSDT"], BUSY | {"market.interval": "15m"} | (values or {}))


def empty(path):
    path.write_bytes(b"")


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def zero_a_page(path, page=None):
    content = bytearray(path.read_bytes())
    start = (len(content) // PAGE // 2 if page is None else page) * PAGE
    content[start : start + PAGE] = bytes(len(content[start : start + PAGE]))
    path.write_bytes(content)


def make_read_only(folder):
    for path in (*folder.rglob("*"), folder):
        path.chmod(path.stat().st_mode & ~0o222)
