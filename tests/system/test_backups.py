"""A backup holds all that a bot needs to go on, and a start never changes a portfolio unasked."""

import gzip
import io
import json
import os
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from remem.errors import UserError
from remem.home import Home
from remem.settings import Settings, load_settings
from remem.settings.loading import find_file
from remem.times import iso
from remem_cli.bot import running
from remem_cli.bot.demo import run_demo
from remem_cli.home.backups import back_up, restore
from remem_cli.home.continuity import check_start
from remem_cli.home.last_start import LastStart
from remem_cli.home.repair import repair
from remem_executor.plans import plan_portfolios
from tests.support.bots import ROOT, Demo, as_environment, home_with
from tests.support.homes import STORED, truncate, verify_home
from tests.support.markets import scenario, write_market
from tests.support.processes import REMEM, remem

ROTATION = """
import json
from pathlib import Path

from lib.util import scaled
from remem.strategies import Strategy


class Rotation(Strategy):
    token: str = ""
    days: int = 1

    def targets(self, market, portfolio):
        beside = json.loads((Path(__file__).parent / "weights.json").read_text())
        here = json.loads(Path("tables/tilt.json").read_text())
        return {symbol: scaled(beside * here) for symbol in market.symbols}
"""
SETTINGS = """
[portfolios.main]
strategy = "rotation.py"
params = { days = 60, token = "hush-parameter" }

[portfolios.other]
strategy = "constant"
"""
PROJECT = {
    "remem.toml": SETTINGS,
    "rotation.py": ROTATION,
    "lib/util.py": "def scaled(weight):\n    return weight / 2\n",
    "weights.json": "0.5",
    "tables/tilt.json": "0.8",
    ".env": "GEMINI_API_KEY=hush-dotenv",
    "diary.txt": "hush-diary",
}
RELEASED = ROOT / "tests/fixtures/release-2"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def contents(archive):
    with tarfile.open(archive) as members:
        return {each.name: members.extractfile(each).read() for each in members}


def start(home, config=None):
    """What a start does before it trades. Gives the settings and the warnings."""
    settings = load_settings(config, home=home.root)
    record = LastStart.of(settings, config or find_file(home.root))
    warnings = check_start(home, settings, record, is_chosen=config is not None)
    record.write(home)
    return settings, warnings


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "work", {"unrelated": ""}))
    restore(STORED, home := Home(tmp_path / "home"))
    return home


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Its settings lie in the working folder, and no start has recorded them."""
    restore(RELEASED / "home.tar.gz", home := Home(tmp_path / "home"))
    (work := tmp_path / "work").mkdir()
    for name in ("remem.toml", "swing.py", "agent.safetensors"):
        (home.root / name).rename(work / name)
    monkeypatch.chdir(work)
    return home


@pytest.fixture
def moved(tmp_path, monkeypatch):
    """Backs a home up from an unrelated folder, and restores it. Gives the new home and all that was said."""

    def move(home, name="new"):
        monkeypatch.chdir(write(tmp_path / "elsewhere", {"unrelated": ""}))
        said = back_up(home, tmp_path / "bot.tar.gz")
        new = Home(tmp_path / name)
        assert restore(tmp_path / "bot.tar.gz", new) == said
        return new, "\n".join(said)

    return move


def test_a_bot_whose_files_lay_in_the_working_folder_goes_on_from_another_one(tmp_path, checkpoint):
    work, elsewhere = write(tmp_path / "work", PROJECT), write(tmp_path / "elsewhere", {"unrelated": ""})
    market = scenario(hours=1)
    home_with(work / "home", checkpoint)
    replay = ("--data", write_market(tmp_path / "data", market.market))
    replay += ("--live-from", iso(market.live_from), "--speed", 60)
    with Demo(work, *replay, settings={"risk.stop_loss": 0.07, "embedding.provider": "hashing"}) as demo:
        demo.api.wait_for_decisions(4)
        piped = subprocess.run(
            [*REMEM, "backup", "-", "--home", demo.home.root], capture_output=True, cwd=elsewhere, check=True
        )
    assert b"hush" not in gzip.decompress(piped.stdout)
    assert b"portfolios.main.params.token" in piped.stderr
    for path in demo.home.root.rglob("*"):
        assert not path.stat().st_mode & 0o077, path

    refused = remem("demo", *replay, "--home", demo.home.root, "--port", 0, cwd=elsewhere, timeout=120)
    assert refused.returncode == 1
    assert "main: it ran rotation.py, and hybrid starts a new standing" in refused.stderr
    assert "other: it ran constant, and stops" in refused.stderr
    assert f"{work / 'remem.toml'}. Name that file with --config" in refused.stderr

    work.rename(tmp_path / "gone")
    subprocess.run([*REMEM, "restore", "-", "--home", elsewhere / "home"], input=piped.stdout, check=True)
    with Demo(elsewhere, *replay[:-1], "max") as demo:
        demo.api.wait_for_the_end()
        portfolios = {each["name"]: each for each in demo.api.get("portfolios")["items"]}
        newest = demo.api.get("decisions?limit=1")["items"][0]
    assert [portfolios[name]["strategy"] for name in ("main", "other")] == ["rotation.py", "constant"]
    assert (portfolios["main"]["problem"], newest["target_weight"]) == ("", pytest.approx(0.2, abs=0.01))
    assert load_settings(home=demo.home.root).risk.stop_loss == 0.07


def test_settings_from_the_file_and_the_environment_come_back_less_their_secrets(home, moved, monkeypatch):
    file = """
        [llm]
        api_key = "hush-model"   # was "hush-older"
        daily_usd = 3
        [exchange]
        rest_url = "http://me:hush-proxy@127.0.0.1:9"
        [notify]
        telegram_token = "hush-telegram"
        telegram_chat = 5
        urls = ["ntfy://hush-topic"]
        [[debate.characters]]
        name = "Bob's own"
        [portfolios.main]
        strategy = "rotation.py"
        params = { since = 2024-01-01, token = "hush-token", feed = { api_key = "hush-deep", "a.b" = [1.5] } }
        risk = { stop_loss = 0.2 }
    """
    write(home.root.parent / "work", PROJECT | {"remem.toml": file})
    given = {"broker.fee_bps": 7.5, "notify.webhook_url": "http://127.0.0.1:9/hush-hook"}
    given |= {
        "portfolios.extra.strategy": "sma",
        "qdrant.url": "http://qdrant:6333",
        "gateway.host": "0.0.0.0",
    }
    with monkeypatch.context() as patch:
        for name, value in as_environment(given).items():
            patch.setenv(name, value)
        before, _ = start(home)
    new, said = moved(home)
    after, _ = start(new)

    assert not any(b"hush" in each for each in contents(home.root.parent / "bot.tar.gz").values())
    assert b"hush" not in home.last_start.read_bytes()
    secrets = "llm.api_key exchange.rest_url notify.telegram_token notify.urls notify.webhook_url"
    for named in (*secrets.split(), "params.token", "params.feed.api_key", "qdrant.url", ".env", "diary.txt"):
        assert named in said
    assert (after.broker, after.debate, after.llm.daily_usd) == (before.broker, before.debate, 3)
    assert (after.gateway.host, after.qdrant.url) == ("127.0.0.1", Settings().qdrant.url)
    assert after.exchange.rest_url.endswith("@127.0.0.1:9")
    assert after.portfolios["extra"] == before.portfolios["extra"]
    main = after.portfolios["main"]
    assert main.params == {"since": before.portfolios["main"].params["since"], "feed": {"a.b": [1.5]}}
    assert main.risk == {"stop_loss": 0.2}


def test_every_file_that_the_settings_lead_to_comes_back_wherever_it_lay(home, moved, tmp_path):
    files = {
        "a/idea.py": "import importlib, helper\nimportlib.import_module('late')\nNAME = f'{helper.COIN}.csv'",
        "a/helper.py": "from pack import inner\nMODEL = '../models/tree.bin'",
        "a/pack/inner.py": "",
        "a/late.py": "",
        "a/BTC.csv": "1",
        "a/given.txt": "2",
        "models/tree.bin": "3",
        "b/idea.py": "import helper",
        "b/helper.py": "B = 1",
        "prompts/bob's [2].txt": "a template",
        "agents/best.safetensors": "an agent",
    }
    write(tmp_path / "things", files | {"a/unused.py": ""})
    settings = f"""
        [llms.mine]
        template = "../things/prompts/bob's [2].txt"
        [portfolios]
        a = {{ strategy = "../things/a/idea.py", params = {{ table = "given.txt" }} }}
        b = {{ strategy = "{tmp_path}/things/b/idea.py", enabled = false }}
        paper = {{ strategy = "rl", params = {{ model = "../things/agents/best.safetensors" }} }}
    """
    start(home, write(tmp_path / "conf", {"prod.toml": settings}) / "prod.toml")
    new, said = moved(home)
    assert "unused.py" in said
    (tmp_path / "things").rename(tmp_path / "gone")
    for again in (new, moved(new, "newer")[0]):
        things, after = again.root / "restored/things", load_settings(home=again.root)
        assert {name: (things / name).read_text() for name in files} == files
        assert after.llms["mine"].template == str(things / "prompts/bob's [2].txt")
        assert after.portfolios["b"].strategy == str(things / "b/idea.py")
        assert after.portfolios["paper"].params["model"] == str(things / "agents/best.safetensors")


def test_each_file_in_a_home_is_kept_or_named_and_its_own_settings_keep_their_comments(home, moved):
    kept = {"strategies/bob's.py": "", "strategies/weights.json": "1", "strategies/été/ü & co.csv": "2"}
    kept |= {"mine.py": "from lib import util", "lib/util.py": "", "draft.py": ""}
    kept["remem.toml"] = '# My first idea\n[portfolios.mine]\nstrategy = "mine.py"\n'
    write(home.root, kept | {"notes/plan.md": "", "strategies/.env": "", "backup.json": ""})
    start(home)
    new, said = moved(home)
    assert {name: (new.root / name).read_text() for name in kept} == kept
    assert said.endswith(f"in {home.root}, backup.json, notes; in {home.root}/strategies, .env.")


def test_a_backup_holds_what_last_ran_and_names_a_later_edit_and_a_lost_file(home, moved, tmp_path):
    work = write(tmp_path / "work", PROJECT)
    start(home)
    (work / "rotation.py").unlink()
    (work / "remem.toml").write_text("[risk]\nstop_loss = 0.01")
    os.utime(home.last_start, (0, 0))
    new, said = moved(home)
    assert load_settings(home=new.root).portfolios["main"].params == {"days": 60}
    assert f"changed in {work / 'remem.toml'} since" in said
    assert f"missing or cannot be read: in {work}, rotation.py" in said


def test_a_released_home_is_backed_up_with_the_settings_at_hand_or_says_what_it_lacks(
    released, moved, tmp_path
):
    back_up(released, near := tmp_path / "near.tar.gz")
    new, said = moved(released)
    assert "the settings and strategies of mine, paper, stopped, halted, which were not found" in said
    with pytest.raises(UserError, match=r"mine: it ran swing\.py, and stops"):
        start(new)
    back_up(released, named := tmp_path / "named.tar.gz", tmp_path / "work/remem.toml")
    for archive in (near, named):
        whole = Home(archive.with_suffix(""))
        assert restore(archive, whole) == []
        settings, warnings = start(whole)
        assert (settings.portfolios["mine"].strategy, warnings) == (str(whole.root / "restored/swing.py"), [])


def test_a_restored_agent_counts_as_the_same_strategy_unless_its_parameters_change(released, moved):
    before = plan_portfolios(start(released)[0])["paper"]
    after = plan_portfolios(start(moved(released)[0])[0])["paper"]
    assert before.params != after.params
    assert after.has_version(before.version)
    assert not after.has_version(replace(before, params=before.params | {"seed": 5}).version)


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_start_without_the_settings_stops_and_changes_nothing(released, tmp_path, monkeypatch, is_recorded):
    if is_recorded:
        start(released)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REMEM_PORTFOLIOS__MAIN__RISK__STOP_LOSS", "0.1")
    for _ in range(2):
        with pytest.raises(UserError, match=r"(?s)No settings file was found.*mine.*paper.*--config"):
            start(released)
    for name in ("mine", "paper", "stopped", "halted"):
        monkeypatch.setenv(f"REMEM_PORTFOLIOS__{name.upper()}__ENABLED", "false")
    assert "mine" not in start(released)[0].running_portfolios


def test_another_folders_settings_stop_a_start_unless_they_are_chosen(released, tmp_path, monkeypatch):
    start(released)
    monkeypatch.chdir(other := write(tmp_path / "other", {"remem.toml": "[risk]\nstop_loss = 0.1"}))
    with pytest.raises(UserError, match="is not the file that this bot ran with"):
        start(released)
    assert "portfolio mine: it ran swing.py, and stops" in start(released, other / "remem.toml")[1][0]


def test_a_portfolio_that_is_removed_from_the_file_stops_and_is_not_missed_later(released, tmp_path):
    start(released)
    (file := tmp_path / "work/remem.toml").write_text("")
    assert len(start(released)[1]) == 4
    file.unlink()
    assert start(released)[1] == [
        f"No remem.toml was found. The last start read {file}; name it with --config."
    ]


def test_a_start_without_the_variables_that_set_a_portfolio_stops(released, tmp_path, monkeypatch):
    with closing(sqlite3.connect(released.store("executor"))) as store, store:
        store.execute("DELETE FROM books WHERE portfolio IN ('mine', 'paper', 'stopped', 'halted')")
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch:
        patch.setenv("REMEM_PORTFOLIOS__MAIN__PARAMS__MEMORY", "false")
        patch.setenv("GEMINI_API_KEY", "hush-model")
        start(released)
        patch.delenv("GEMINI_API_KEY")
        assert start(released)[1] == ["The last start had llm.api_key, and this one has not."]
    with pytest.raises(UserError, match=r"(?s)main: it ran hybrid with parameters.*from the environment"):
        start(released)


def test_a_damaged_record_of_the_last_start_is_named_and_replaced(home, tmp_path):
    write(tmp_path / "work", PROJECT)
    start(home)
    truncate(home.last_start)
    assert verify_home(home)[0] == [f"{home.last_start} is damaged: it is cut short or overwritten."]
    with pytest.raises(UserError, match="Nothing was saved"):
        back_up(home, tmp_path / "bot.tar.gz")
    assert len(repair(home, ["executor"])) == 1
    assert verify_home(home)[0] == []


def test_a_restore_keeps_and_names_a_file_that_is_in_its_way(tmp_path):
    home = Home(write(tmp_path, {"swing.py": "mine"}))
    (note,) = restore(RELEASED / "home.tar.gz", home)
    assert note.startswith(f"{tmp_path / 'swing.py'} was there already")
    assert (tmp_path / "swing.py").read_text() == "mine"


@pytest.mark.parametrize(
    "name", ["../out.py", "a/../../out.py", "{}/out.py", "secrets/token", "a/../secrets/id"]
)
def test_a_backup_writes_nothing_outside_its_home_and_chooses_no_token(tmp_path, name):
    files = contents(STORED) | {(name := name.format(tmp_path)): b"x" * 32}
    files["backup.json"] = json.dumps({"format": 2, "files": [*files]}).encode()
    with tarfile.open(archive := tmp_path / "bot.tar.gz", "w:gz") as members:
        for each, content in files.items():
            (member := tarfile.TarInfo(each)).size = len(content)
            members.addfile(member, io.BytesIO(content))
    with pytest.raises(UserError, match="which no backup does"):
        restore(archive, Home(tmp_path / "home"))
    assert list(tmp_path.rglob("out.py")) == []


def test_under_compose_a_backup_is_never_left_in_the_home(home, tmp_path, monkeypatch):
    monkeypatch.setenv("REMEM_CONFIG_DIR", str(tmp_path / "work"))
    refused = remem("backup", "bot.tar.gz", "--home", home.root, cwd=home.root)
    assert (refused.returncode, list(home.root.glob("*.gz"))) == (1, [])
    assert "exec -T gateway remem backup - >" in refused.stderr


def test_under_compose_the_checkouts_settings_outrank_restored_ones_but_not_the_homes_own(home, monkeypatch):
    checkout = write(home.root.parent / "work", {"remem.toml": ""})
    monkeypatch.setenv("REMEM_CONFIG_DIR", str(checkout))
    write(home.root, {"restored/remem.toml": ""})
    assert find_file(home.root) == checkout / "remem.toml"
    write(home.root, {"remem.toml": ""})
    assert find_file(home.root) == home.root / "remem.toml"


def test_a_file_of_keys_is_left_out_and_named_however_a_strategy_leads_to_it(home, moved, tmp_path):
    private = {
        "me/.aws/config": "hush",
        "me/keys/binance.txt": "hush",
        "me/diary.txt": "hush",
        "me/given.pem": "hush",
        "work/api_key.txt": "hush",
        "work/feed.json": '{"apiKey": "hush-in-json"}',
        "work/signing": "-----BEGIN PRIVATE KEY-----\nhush",
        "work/strategies/prod.toml": '[redis]\nurl = "redis://:hush@127.0.0.1"',
        "work/strategies/prod.env": "A=hush",
    }
    data = {"key_levels.csv": "1", "tokens.json": '{"token": "BTC-USDT", "key": "momentum_30d"}'}
    data["coins.yml"] = "token: ethereum\ntoken_weight: 0.3333333"
    named = ["../me/.aws/config", "../me/keys", f"{tmp_path}/me/diary.txt", f"{tmp_path}/me/library"]
    named += ["api_key.txt", "feed.json", "signing", "linked", *data]
    settings = f'[portfolios.mine]\nstrategy = "mine.py"\nparams.file = "{tmp_path}/me/given.pem"'
    write(tmp_path, private | {"me/library/tools.py": "", "work/.env": "hush"})
    work = write(tmp_path / "work", data | {"mine.py": f"FILES = {named}", "remem.toml": settings})
    (work / "linked").symlink_to(".env")
    start(home)
    new, said = moved(home)
    assert [name for name, held in contents(tmp_path / "bot.tar.gz").items() if b"hush" in held] == []
    for name in (*private, "linked", "library"):
        assert name.rpartition("/")[2] in said
    assert {name: (new.root / "restored" / name).read_text() for name in data} == data


def test_a_secret_parameter_that_a_release_stored_is_dropped_or_named(released, moved, tmp_path, monkeypatch):
    monkeypatch.setenv("REMEM_PORTFOLIOS__MINE__PARAMS__TOKEN", "hush-parameter")
    plan = plan_portfolios(load_settings())["mine"]
    version = f"swing.py {plan.source.digest} {sorted(plan.params.items())}"
    assert plan.has_version(version)
    with closing(sqlite3.connect(released.store("executor"))) as store, store:
        change = "UPDATE books SET body = json_set(body, '$.strategy_version', ?) WHERE portfolio = 'mine'"
        store.execute(change, [version])
    record = json.loads((run := released.runs / "1/run.json").read_text())
    record["specification"]["params"]["token"] = "hush-parameter"
    run.write_text(json.dumps(record))
    new, said = moved(released)
    held = contents(tmp_path / "bot.tar.gz")
    assert [name for name in held if b"hush" in held[name]] == ["runs/1/run.json"]
    assert f"secret parameter in clear: in {released.runs}, 1." in said
    assert verify_home(new)[0] == []


def test_a_new_strategy_does_not_replace_a_restored_one_of_the_same_name(home, moved, tmp_path):
    write(tmp_path / "work", PROJECT)
    start(home)
    new, _ = moved(home)
    second = write(tmp_path / "second", {"rotation.py": "SECOND = 1"}) / "rotation.py"
    with (new.root / "restored/remem.toml").open("a") as file:
        file.write(f'\n[portfolios.second]\nstrategy = "{second}"\n')
    start(new)
    after = load_settings(home=moved(new, "newer")[0].root).portfolios
    assert [Path(after[name].strategy).read_text() for name in ("main", "second")] == [ROTATION, "SECOND = 1"]


def test_a_home_that_was_moved_keeps_its_own_settings_and_strategies(home, moved, tmp_path):
    write(home.root, {"remem.toml": '[portfolios.main]\nstrategy = "mine.py"\n', "mine.py": ""})
    start(home)
    new, said = moved(Home(home.root.rename(tmp_path / "renamed")))
    assert (load_settings(home=new.root).portfolios["main"].strategy, said) == (str(new.root / "mine.py"), "")


@pytest.mark.parametrize("config", [None, Path("remem.toml")])
def test_a_start_with_the_file_but_without_a_portfolios_variables_stops(released, monkeypatch, config):
    with monkeypatch.context() as patch:
        patch.setenv("REMEM_PORTFOLIOS__MAIN__PARAMS__MEMORY", "false")
        start(released, config)
    with pytest.raises(UserError, match=r"(?s)lacks some.*main: it ran hybrid.*Set those variables again"):
        start(released, config)


def test_another_folders_settings_swap_no_strategy_of_a_released_home(released, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "other", {"remem.toml": "[risk]\nstop_loss = 0.1"}))
    assert len(start(released)[1]) == 4
    released.last_start.unlink()
    with closing(sqlite3.connect(released.store("executor"))) as store, store:
        store.execute("UPDATE books SET body = json_set(body, '$.strategy', 'sma') WHERE portfolio = 'main'")
    with pytest.raises(UserError, match="main: it ran sma, and hybrid starts a new standing"):
        start(released)


def test_a_plain_demo_starts_after_one_that_tried_other_portfolios(released, tmp_path, monkeypatch):
    start(released)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Home, "at", lambda *_: released)
    monkeypatch.setattr(os, "umask", lambda _: 0)
    monkeypatch.setattr(running, "configure_logs", lambda *_: None)
    monkeypatch.setattr(running, "_until_stopped", lambda *jobs: [job.close() for job in jobs])
    demo = partial(run_demo, scenario(hours=1), None, 0, port=0, config=None, own_history=False)
    demo(folder=None)
    with pytest.raises(UserError, match="No settings file was found"):
        demo(folder=released.root)
