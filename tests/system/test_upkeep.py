"""Stored homes, backups, `doctor` and `config`."""

import io
import subprocess
import sys
import tarfile

import pytest

from remem.contracts.memory import MemoryFilter
from remem.errors import UserError
from remem.home import Home
from remem.settings import Settings, load_settings
from remem.settings.listing import as_toml
from remem_cli.home.backups import restore
from tests.support.bots import BUSY, ROOT, as_environment, running, settings_for, until
from tests.support.homes import STORED, verify_home
from tests.support.markets import simulator_of, whole_number_market
from tests.support.processes import free_port, remem
from tests.support.servers import google_error, served


async def test_a_home_in_the_first_format_opens_whole_and_trades_on(tmp_path):
    restore(STORED, home := Home(tmp_path))
    others = "So do those of hold, no_memory, no_strategy, trend."
    assert verify_home(home) == ([], f"The books balance: 120 decisions and 8 fills. {others}")
    market = whole_number_market(hours=40)
    with served(simulator_of(market)) as url:
        settings = settings_for(url, market.symbols, BUSY | {"market.interval": "15m"})
        async with running(settings, home) as bot:
            before = await bot["executor"].portfolio()
            assert (str(before.cash), before.checkpoint) == ("6777.7771253700000000", "f2753f1af194")
            notes = await bot["memory"].memories(MemoryFilter(kind="note"), 5, None)
            assert [note.text for note in notes.items] == ["Kept from the first format."]
            assert (await bot["reasoning"].debate(1)).reviews
            assert (await bot["executor"].decision(1)).memory_ids
            await until(lambda: bot["feed"].phase == "finished", "the replay's end")
            after = await bot["executor"].portfolio()
            assert (after.decisions, after.checkpoint) == (160, before.checkpoint)
            assert await bot["feed"].candles("BTCUSDT", 0, 2**50, 10_000) == market.market[0].rows()
    assert verify_home(home)[0] == []


def test_a_damaged_or_foreign_archive_restores_nothing_and_a_bot_is_never_overwritten(tmp_path):
    (cut := tmp_path / "cut").write_bytes(STORED.read_bytes()[:-2000])
    with tarfile.open(foreign := tmp_path / "foreign", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../outside"), io.BytesIO())
    home = Home(tmp_path / "home")
    for path in (cut, foreign, tmp_path / "absent"):
        with pytest.raises(UserError, match="Cannot restore"):
            restore(path, home)
    restore(STORED, home)
    with pytest.raises(UserError, match="never overwritten"):
        restore(STORED, home)


def test_doctor_passes_what_works_and_says_how_to_mend_what_does_not(tmp_path, model, monkeypatch):
    with served(simulator_of(whole_number_market(1), 1)) as url:
        market = {"exchange.rest_url": url, "market.symbols": "BTCUSDT", "market.interval": "15m"}
        for name, value in as_environment(
            market | {"llm.api_key": "secret-key", "llm.base_url": model.url}
        ).items():
            monkeypatch.setenv(name, value)
        assert remem("doctor", "--home", tmp_path).returncode == 0
    model.script.append(google_error(404, "NOT_FOUND"))
    Home(tmp_path).store("memory").write_text("no database" * 100)
    monkeypatch.setenv("REMEM_REDIS__URL", f"redis://127.0.0.1:{free_port()}")
    sick = remem("doctor", "--home", tmp_path)
    assert (sick.returncode, model.chats) == (1, [])
    assert all(cure in sick.stdout for cure in ("remem restore", "remem demo", "llm.model", "redis.url"))
    assert "secret-key" not in sick.stdout + remem("config").stdout + remem("config", "--json").stdout


def test_the_example_settings_are_the_defaults():
    example = ROOT / "docs/remem.example.toml"
    assert example.read_text().strip() == as_toml(Settings())
    assert load_settings(example).model_dump() == Settings().model_dump()


def test_the_command_starts_without_its_heavy_libraries():
    code = "import sys, remem_cli.main; print({'torch', 'numpy', 'pydantic', 'fastapi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
