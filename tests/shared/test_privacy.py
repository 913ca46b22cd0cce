"""Only its owner can read a home, and no other folder is locked."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from remem.home import Home
from remem.runtime.database import Database
from remem_cli.home.backups import restore
from remem_lab.research.runs.store import RunStore

BOTS = [
    *(
        "executor.sqlite3",
        "executor.sqlite3-wal",
        "gateway.sqlite3-shm",
        "logs/remem.log",
        "logs/remem.log.1",
    ),
    *("checkpoints/current.safetensors", "checkpoints/slow-0123456789ab.safetensors", "runs/1/run.json"),
    "cache/vectors/sample",
]


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def fill(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def open_to_others(folder, names):
    def is_open(name):
        return all((folder / each).stat().st_mode & 0o044 for each in (Path(name), *Path(name).parents[:-1]))

    return [name for name in names if is_open(name)]


def test_a_new_home_is_private_whether_a_bot_or_a_backtest_makes_it(tmp_path):
    Home(tmp_path / "bot").create()
    RunStore(Home(tmp_path / "lab").runs).add("backtest", {}, {}, None, SimpleNamespace(_asdict=dict), {})
    assert open_to_others(tmp_path, ["bot", "lab"]) + open_to_others(tmp_path / "lab", ["runs"]) == []


def test_a_released_home_is_closed_when_it_is_next_used(tmp_path):
    root = fill(tmp_path / "home", [*BOTS, "remem.toml", "mine.py", "strategies/other.py"])
    with Home(root).claim("feed"):
        assert open_to_others(root, [".", "logs", "runs", "checkpoints", *BOTS]) == []


def test_a_released_backup_is_restored_for_its_owner_alone(tmp_path):
    (root := tmp_path / "home").mkdir()
    restore(Path(__file__).parents[1] / "fixtures/release-2/home.tar.gz", Home(root))
    assert open_to_others(root, [".", "feed.sqlite3", "executor.sqlite3", "checkpoints", "runs"]) == []


@pytest.mark.parametrize("kind", ["working folder", "like /tmp", "holds other things"])
def test_a_folder_that_is_not_the_bots_own_stays_open_but_for_the_bots_files(tmp_path, monkeypatch, kind):
    others = ["notes.txt", "logs/web.log", "runs/mine/a", "checkpoints/mine.safetensors", "own.sqlite3"]
    others = others if kind == "holds other things" else ["mine.py"]
    root = fill(tmp_path / "shared", [*BOTS, *others])
    root.chmod(mode := 0o1777 if kind == "like /tmp" else 0o755)
    monkeypatch.chdir(root if kind == "working folder" else tmp_path)
    Home(root).create()
    assert root.stat().st_mode & 0o7777 == mode
    assert open_to_others(root, [*BOTS, *others]) == others


@pytest.mark.parametrize("is_released", [False, True])
def test_a_store_outside_any_home_is_private_with_its_log(tmp_path, is_released):
    path = tmp_path / "replies.sqlite3"
    if is_released:
        sqlite3.connect(path).close()
    with closing(Database(path, [""])) as store:
        store.put("reply", "text")
        assert open_to_others(tmp_path, [path.name, f"{path.name}-wal", f"{path.name}-shm"]) == []


def test_a_shared_folder_that_a_home_links_to_stays_open(tmp_path):
    shared = fill(tmp_path / "var", ["web.log", "remem.log"])
    (root := tmp_path / "home").mkdir()
    (root / "logs").symlink_to(shared)
    Home(root).create()
    assert open_to_others(tmp_path, ["home", "var/web.log", "var/remem.log"]) == ["var/web.log"]
