"""Damaged and read-only homes: what `verify`, a start, a running service and `backup` make of them."""

import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest

from remem.errors import UserError
from remem.home import STORES, Home
from remem.runtime.database import Database
from remem.runtime.integrity import damage_of, reading
from remem_cli.bot.wiring import SERVICES
from remem_cli.home.backups import back_up, restore
from remem_cli.home.repair import repair
from tests.support.bots import running, until
from tests.support.homes import (
    PAGE,
    UNPRIVILEGED,
    empty,
    full_home,
    make_read_only,
    stored_home_settings,
    truncate,
    verify_home,
    zero_a_page,
)
from tests.support.markets import simulator_of, whole_number_market
from tests.support.processes import REMEM, free_port, remem
from tests.support.servers import served

RECORDS = [f"{name}.sqlite3" for name in STORES]
REBUILT = [
    "gateway.sqlite3",
    "checkpoints/current.safetensors",
    "checkpoints/f2753f1af194.safetensors",
    "checkpoints/schedule.json",
    "secrets/token",
    "secrets/peers",
    "secrets/id",
]
each_damage = pytest.mark.parametrize("damage", [empty, truncate, zero_a_page])


@pytest.fixture(scope="module")
def sound_home(tmp_path_factory):
    return full_home(tmp_path_factory.mktemp("sound"))


@pytest.fixture
def home(sound_home, tmp_path):
    return Home(shutil.copytree(sound_home.root, tmp_path / "my {home} #1?"))


def start(home):
    with home.claim("feed"):
        return repair(home, SERVICES)


@each_damage
@pytest.mark.parametrize("name", [*RECORDS, *REBUILT, "remem.toml"])
def test_verify_names_the_damaged_file_and_no_other(home, name, damage):
    damage(home.root / name)
    (fault,) = verify_home(home)[0]
    assert fault.startswith(f"{home.root / name} is damaged")


@pytest.mark.parametrize("name", [*RECORDS, "gateway.sqlite3"])
def test_zeroing_any_page_that_is_in_use_is_noticed(home, name):
    path = home.root / name
    content = path.read_bytes()
    with reading(path) as store:
        free_pages = store.execute("PRAGMA freelist_count").fetchone()[0]
    unnoticed = 0
    for page in range(len(content) // PAGE):
        path.write_bytes(content)
        zero_a_page(path, page)
        unnoticed += damage_of(path) is None
    assert unnoticed <= free_pages


def test_a_zeroed_end_of_a_long_value_is_noticed(tmp_path):
    with closing(Database(path := tmp_path / "store", [""])) as store:
        store.put("long", "x" * 3 * PAGE)
    zero_a_page(path, path.stat().st_size // PAGE - 1)
    assert damage_of(path) == "part of a row in meta is zeroed"


def test_a_store_that_is_older_than_the_others_is_named(home):
    with closing(sqlite3.connect(home.store("feed"))) as feed, feed:
        feed.execute("DELETE FROM outbox WHERE seq > (SELECT max(seq) - 3 FROM outbox)")
    (fault,) = verify_home(home)[0]
    assert fault.startswith(f"{home.store('feed')} is older than the other stores: it lacks the last 3 ")


def test_the_books_of_every_portfolio_are_audited(home):
    with closing(sqlite3.connect(home.store("executor"))) as ledger, ledger:
        ledger.execute("UPDATE entries SET amount = '1' WHERE portfolio = 'hold' AND kind = 'deposit'")
    (fault,) = verify_home(home)[0]
    assert "fails the audit. hold: the USDT balance is" in fault


def test_the_verify_command_fails_and_says_what_to_do(home):
    empty(home.store("executor"))
    done = remem("verify", "--home", home.root)
    assert done.returncode == 1
    assert f"FAULT {home.store('executor')} is damaged: it is empty." in done.stdout
    assert "remem restore" in done.stdout


@each_damage
@pytest.mark.parametrize("name", REBUILT)
def test_a_start_rebuilds_what_holds_no_record(home, sound_home, name, damage):
    damage(home.root / name)
    (warning,) = start(home)
    assert warning.startswith(str(home.root / name))
    assert verify_home(home)[0] == []
    assert home.checkpoint.read_bytes() == sound_home.checkpoint.read_bytes()
    assert len(home.secret()) == 32


@each_damage
def test_a_start_names_every_damaged_record_and_changes_none(home, damage):
    for name in RECORDS:
        damage(home.root / name)
    before = [(home.root / name).read_bytes() for name in RECORDS]
    with pytest.raises(UserError, match=r"(?s)feed\..*memory\..*reasoning\..*executor\..*remem restore"):
        start(home)
    assert [(home.root / name).read_bytes() for name in RECORDS] == before


def test_an_emptied_token_lets_nobody_in(home):
    empty(home.secrets / "token")
    with pytest.raises(UserError, match="token is damaged"):
        home.secret()


@pytest.mark.parametrize(("name", "table"), [("executor", "decisions"), ("memory", "memories")])
async def test_a_service_that_meets_damage_stops_says_so_and_sets_nothing_aside(home, name, table):
    with served(simulator_of(whole_number_market(hours=60))) as url:
        async with running(stored_home_settings(url), home, (*STORES, "gateway")) as bot:
            await until(lambda: bot[name].phase == "trading")
            store = bot[name]._database
            page = store.scalar("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)) - 1
            store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            subprocess.run(  # from outside: closing the file here would drop SQLite's locks
                [
                    "dd",
                    "if=/dev/zero",
                    f"of={store.path}",
                    f"bs={PAGE}",
                    f"seek={page}",
                    "count=1",
                    "conv=notrunc",
                ],
                check=True,
            )
            store.execute("PRAGMA shrink_memory")
            await until(lambda: bot[name].phase == "stopped", "the service to stop")
            status = await bot["gateway"].monitor.status()
            assert store.scalar("SELECT count(*) FROM set_aside") == 0
    assert f"{home.store(name)} is damaged" in " ".join(status.degraded)
    assert status.phase == "stopped" if name == "executor" else status.phase != "stopped"


@each_damage
@pytest.mark.parametrize("name", ["executor.sqlite3", "feed.sqlite3", "checkpoints/current.safetensors"])
def test_a_good_backup_is_never_replaced_by_a_damaged_one(home, tmp_path, name, damage):
    (out := tmp_path / "bot.tar.gz").write_bytes(b"the last good one")
    damage(home.root / name)
    with pytest.raises(UserError, match="Nothing was saved") as refusal:
        back_up(home, out)
    assert f"{home.root / name} is damaged" in str(refusal.value)
    assert out.read_bytes() == b"the last good one"


def test_a_backup_keeps_modes_and_any_file_among_the_checkpoints(home, tmp_path):
    (home.checkpoint.parent / "slow-notes.v2.json").write_text("{}")
    for name in ("remem.toml", "executor.sqlite3"):
        (home.root / name).chmod(0o600)
    back_up(home, out := tmp_path / "bot.tar.gz")
    restore(out, restored := Home(tmp_path / "restored"))
    for name in ("remem.toml", "executor.sqlite3", "feed.sqlite3", "checkpoints/slow-notes.v2.json"):
        assert stat.S_IMODE((restored.root / name).stat().st_mode) == stat.S_IMODE(
            (home.root / name).stat().st_mode
        )


def test_a_bad_archive_with_braces_in_its_name_gets_a_message(tmp_path):
    (archive := tmp_path / "bot{0}{date}.tar.gz").write_text("no archive")
    with pytest.raises(UserError, match=r"bot\{0\}\{date\}.tar.gz: it is damaged or no backup"):
        restore(archive, Home(tmp_path / "home"))


def test_a_read_only_home_is_verified_and_backed_up_and_a_start_says_why_not(home, tmp_path):
    def run(*arguments):
        command = [*UNPRIVILEGED, *REMEM, *arguments, "--home", home.root]
        return subprocess.run(command, capture_output=True, text=True)

    with closing(sqlite3.connect(home.store("memory"))) as writer:  # as a kill leaves it: a commit in the log
        with writer:
            writer.execute("INSERT INTO meta VALUES ('in the log', '1')")
        files = {
            path: path.read_bytes() for path in home.root.glob("memory.sqlite3*") if "shm" not in path.name
        }
    for path, content in files.items():
        path.write_bytes(content)
    (settings := tmp_path / "offline.toml").write_text(
        f'[exchange]\nrest_url = "http://127.0.0.1:{free_port()}"'
    )
    make_read_only(home.root)

    assert run("verify").stdout.startswith("The books balance: 120 decisions")
    out = tmp_path / "bot.tar.gz"
    assert run("backup", out).returncode == 0
    assert run("run", "--config", settings).stderr.startswith(f"Error: Cannot write in {home.root}")
    restore(out, restored := Home(tmp_path / "restored"))
    with reading(restored.store("memory")) as memory:
        assert memory.execute("SELECT value FROM meta WHERE key = 'in the log'").fetchone() == ("1",)
    assert restored.checkpoint.stat().st_mode & stat.S_IWUSR
