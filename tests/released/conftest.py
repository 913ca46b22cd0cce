"""Uses the product as a user does, and compares what it says with what each release said.

Nothing in this folder imports an internal module. The `make.py` in each `tests/fixtures/release-N` recorded
that release with the functions below, so both sides of each comparison are observed in the same way.
"""

import csv
import gzip
import json
import math
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx2
import pytest

from tests.support.servers import LanguageModel, Site, served

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
CANDLES = FIXTURES / "release-1/candles"
"""Every release was recorded on these."""
LIVE_FROM, BACKED_UP_AT, END = "2024-03-11T00:00:00Z", "2024-03-12T18:00:00Z", "2024-03-13T06:00:00Z"
RUNS = {"trend": 1, "sma --quantity": 2, "a file": 3, "a sweep": 4, "rl": 5, "hybrid": 6}
"""The stored runs of the second release. The last two are the portfolios of a comparison."""
SWEEP = ("--grid", "bars=4,12", "--grid", "risk.stop_loss=0,0.01", "--folds", 2, "--workers", 1)
LIMITS_AS_BEFORE = {
    **{"risk.stop_loss": 0.15, "risk.daily_loss": 0.05, "risk.max_drawdown": 0.3},
    **{"risk.min_hold_minutes": 15, "risk.cooldown_minutes": 15, "gate.band": 0.3, "gate.min_band": 0.05},
}
PATIENCE_S = 120
"""Guards against a hang. It measures nothing."""

# `python -m remem_cli` several times in one interpreter, since imports take most of a short command's time.
_IN_TURN = """
import contextlib, io, json, runpy, sys
printed = {}
for name, sys.argv[1:] in json.loads(sys.argv[1]).items():
    with contextlib.redirect_stdout(text := io.StringIO()):
        try:
            runpy.run_module("remem_cli", run_name="__main__")
        except SystemExit as end:
            if end.code and not (name.startswith("runs repeat") and text.getvalue()):  # 1: it differs
                sys.exit(f"remem {name} failed")
    printed[name] = text.getvalue()
print(json.dumps(printed))
"""

_LOAD_RUNS = """
import json, sys
from remem_lab import api
home, *numbers = sys.argv[1:]
keys = ("id", "kind", "created", "specification", "summary")
loaded = [{key: getattr(api.load_run(int(number), home=home), key) for key in keys} for number in numbers]
print(json.dumps({"loaded": loaded, "listed": api.runs(home)["id"].to_list()}))
"""


def wait_for(check, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def csv_rows(text):
    return list(csv.DictReader(text.splitlines()))


def key_paths(value, path=""):
    """Such as `.items[].id`, for every key at any depth."""
    if isinstance(value, dict):
        below = (key_paths(each, f"{path}.{key}") for key, each in value.items())
        return {f"{path}.{key}" for key in value}.union(*below)
    if isinstance(value, list):
        return set().union(*(key_paths(each, f"{path}[]") for each in value))
    return set()


def differences(old, new, path=""):
    """Where `new` lacks a key or a value of `old`. New keys are allowed, and so is a float's rounding."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from differences(value, new[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is gone"
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"{path} had {len(old)} items, and has {len(new)}"
        for index, pair in enumerate(zip(old, new, strict=False)):
            yield from differences(*pair, f"{path}[{index}]")
    elif old != new and not (
        isinstance(old, float)
        and isinstance(new, float)
        and math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-9)
    ):
        yield f"{path} was {old!r:.200}, and is {new!r:.200}"


class User:
    """Works in one folder with the files of one release, and with no settings or key from outside it."""

    def __init__(self, folder, release):
        self.folder, self.home, self.release = folder, folder / "home", release

    def _options(self, settings):
        unwanted = re.compile(r"REMEM_|GEMINI_|GOOGLE_|XDG_|FORCE_COLOR|GITHUB_ACTIONS|\w+_PROXY", re.I)
        inherited = {name: value for name, value in os.environ.items() if not unwanted.match(name)}
        own = {f"REMEM_{key.upper().replace('.', '__')}": str(value) for key, value in settings.items()}
        terminal = {"HOME": str(self.folder), "COLUMNS": "250", "TERM": "dumb"}
        return {"cwd": self.folder, "env": inherited | terminal | own}

    def python(self, *arguments, settings=None):
        command, options = [sys.executable, *map(str, arguments)], self._options(settings or {})
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def remem(self, *arguments, settings=None):
        return self.python("-m", "remem_cli", *arguments, settings=settings)

    def in_turn(self, commands, settings=None):
        """What each of the named commands prints."""
        words = {name: [*map(str, arguments)] for name, arguments in commands.items()}
        return json.loads(self.python("-c", _IN_TURN, json.dumps(words), settings=settings))

    def flags(self, commands):
        """For each command, the flags that its help lists."""
        listed = re.compile(r"^\W{0,6}?((?:--?\w[\w-]*[ ,/]+)+)", re.M)
        pages = self.in_turn({command: [*command.split(), "--help"] for command in commands})
        return {
            name: sorted(re.findall(r"--[\w-]+", " ".join(listed.findall(page))))
            for name, page in pages.items()
        }

    def json_in_turn(self, commands, settings=None):
        """The same as JSON, with the release's files named from its folder."""
        printed = self.in_turn({name: [*each, "--json"] for name, each in commands.items()}, settings)
        return {
            name: json.loads(text.replace(f"{self.release.folder}/", "")) for name, text in printed.items()
        }

    def settings(self, name, environment=None):
        """What one of the release's settings files sets."""
        command = ["config", "--config", self.release.folder / f"{name}.toml"]
        return self.json_in_turn({name: command}, environment)[name]

    def backtests(self):
        """The JSON and the files of backtests on the release's checkpoints. Replies go to replies.sqlite3."""
        files, agent = self.release.folder, self.release.folder / "agent.safetensors"
        backtest = ["backtest", "--data", CANDLES, *self.release.history, "--from", LIVE_FROM]
        hybrid = [*backtest, "--config", files / "bot.toml", "--model", files / "model.safetensors"]
        commands = {
            "backtest": [*hybrid, "--fills", "fills.csv", "--decisions", "decisions.csv"],
            "backtest --llm": [*hybrid, "--llm", "--yes", "--replies", "replies.sqlite3"],
        }
        if agent.exists():
            paper = ["--config", files / "bot.toml", "--portfolio", "paper", "--fills", "rl fills.csv"]
            commands["backtest rl"] = [*backtest, *paper]
        with served(LanguageModel().app) as url:
            printed = self.json_in_turn(commands, speaking(url))
        return printed | {path.name: csv_rows(path.read_text()) for path in self.folder.glob("*.csv")}

    def research(self):
        """The JSON of the research commands that take nothing from a release."""
        one = CANDLES / "AAAUSDT-15m.csv"
        return self.json_in_turn(
            {
                "train": ["train", "--data", one, "--out", "trained.safetensors"],
                "evaluate": ["evaluate", "--data", one, "--folds", 1, "--seeds", 1, "--workers", 1],
                "data inspect": ["data", "inspect", one],
            }
        )

    def stored_runs(self):
        """Restores the backup, and gives the JSON of each command on its runs, and of new runs."""
        data, files = ["--data", CANDLES, *self.release.history], self.release.folder
        commands = {"runs list": ["runs", "list"], "runs compare": ["runs", "compare", *RUNS.values()]}
        commands["runs compare"] += ["--report", "runs.html"]
        for name, number in RUNS.items():
            commands[f"runs show {name}"] = ["runs", "show", number, "--report", f"{number}.html"]
        for name, number in RUNS.items():
            commands[f"runs repeat {name}"] = ["runs", "repeat", number, *data]
        commands["compare"] = ["compare", *data, "--portfolio", "hold", "--portfolio", "trend"]
        commands["sweep"] = ["sweep", *data, "--strategy", files / "swing.py", *SWEEP]
        self.remem("restore", files / "home.tar.gz", "--home", self.home)
        loaded = json.loads(self.python("-c", _LOAD_RUNS, self.home, *RUNS.values()))
        printed = self.json_in_turn({name: [*each, "--home", self.home] for name, each in commands.items()})
        return printed | {"from Python": loaded}

    def script(self, as_before=None):
        """`as_before` are settings that a later release needs to trade a function as this one did."""
        script = Path(__file__).with_name("user_script.py")
        return json.loads(self.python(script, self.release.folder, LIVE_FROM, json.dumps(as_before or {})))

    @contextmanager
    def _started(self, *arguments, settings=None):
        """Gives the process, and the URL of its port once that answers."""
        port, log = free_port(), self.folder / f"{arguments[0]}.log"
        command = [sys.executable, "-m", "remem_cli", *map(str, arguments), "--port", str(port)]

        def listening():
            assert process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        with log.open("wb") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, **self._options(settings or {}))
        try:
            wait_for(listening, f"remem {arguments[0]}")
            yield process, f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
            process.send_signal(signal.SIGCONT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            process.kill()
            process.wait()

    @contextmanager
    def bot(self, until, settings=None):
        """Runs the home on the candles that open before `until`. The market stands still until `replay`."""
        (market := self.folder / "market").mkdir(exist_ok=True)
        for path in CANDLES.iterdir():
            heading, *rows = path.read_text().splitlines()
            (market / path.name).write_text("\n".join([heading, *(row for row in rows if row < until)]))
        replay = ("--data", market, *self.release.history, "--live-from", LIVE_FROM, "--speed", "max")
        with self._started("simulate", *replay) as (simulator, exchange):
            simulator.send_signal(signal.SIGSTOP)
            settings = {"exchange.rest_url": exchange, "exchange.lockstep": "true"} | (settings or {})
            with (
                self._started("run", "--home", self.home, settings=settings) as (_, url),
                httpx2.Client(base_url=f"{url}/api/v1/", timeout=PATIENCE_S, trust_env=False) as http,
            ):
                yield Bot(self, url, http, simulator)


def speaking(url):
    return {"llm.provider": "openai", "llm.base_url": url, "llm.model": "stand-in", "llm.daily_calls": 10**5}


class Bot:
    def __init__(self, user, url, http, simulator):
        self.user, self.url, self.http, self._simulator = user, url, http, simulator

    def replay(self):
        self._simulator.send_signal(signal.SIGCONT)
        wait_for(lambda: self.get("status")["phase"] == "finished", "the replay's end")

    def remem(self, *arguments):
        return self.user.remem(*arguments, "--home", self.user.home)

    def text(self, path):
        return self.http.get(path).raise_for_status().text

    def get(self, path):
        return json.loads(self.text(path))

    def post(self, path, **options):
        token = (self.user.home / "secrets/token").read_text().strip()
        reply = self.http.post(path, headers={"Authorization": f"Bearer {token}"}, **options)
        return reply.raise_for_status().json()

    def all(self, path):
        first = f"{path}{'&' if '?' in path else '?'}limit=200"
        pages = [self.get(first)]
        while (cursor := pages[-1]["next_cursor"]) is not None:
            pages.append(self.get(f"{first}&cursor={cursor}"))
        return [item for page in pages for item in page["items"]]

    def contents(self):
        """What the home holds, by route. Lists are whole; holds and episodes are opened one in eleven."""
        whole = ("portfolio", "performance", "characters", "memories/stats")
        lists = ("fills", "events", "decisions", "debates", "memories", "memories/edits", "candles")
        found = {path: self.get(path) for path in whole} | {path: self.all(path) for path in lists}
        for path in ("decisions", "debates", "memories"):
            opened = [
                item["id"]
                for item in found[path]
                if item["id"] % 11 == 0 or (item.get("action") != "HOLD" and item.get("kind") != "episode")
            ]
            found[f"{path}/{{id}}"] = [self.get(f"{path}/{number}") for number in opened]
        found |= {path: csv_rows(self.text(path)) for path in ("fills.csv", "decisions.csv")}
        return found | {"spending": {"total": self.get("spending")["total"]}}

    def books(self):
        """By name, for each portfolio that the release kept beside `main`: its state and its lists."""
        return {
            name: {"portfolio": self.get(f"portfolio?portfolio={name}")}
            | {path: self.all(f"{path}?portfolio={name}") for path in ("fills", "events", "decisions")}
            for name in self.user.release.portfolios
        }

    def stories(self, books):
        """By portfolio: the newest three decisions of each action and reason, without the cited memories."""
        found = {name: [] for name in books}
        for name, book in books.items():
            seen = Counter()
            for each in book["decisions"]:
                seen[each["action"], each["reason"]] += 1
                if seen[each["action"], each["reason"]] <= 3:
                    story = self.get(f"decisions/{each['id']}")
                    found[name].append({key: story[key] for key in story if not key.endswith("memories")})
        return found

    def passing_answers(self):
        """Those whose keys are promised, though their values change."""
        paths = ("status", "spending", "session", "memories/search?q=upgrade", "memories/search?like=AAAUSDT")
        wait_for(lambda: self.get("status/history")["items"], "a sample of the services' health")
        return {path: self.get(path) for path in (*paths, "status/history")} | {
            "an error": self.http.get("decisions/999999").json(),
            "remem status": json.loads(self.remem("status", "--json")),
            "remem memory search": json.loads(self.remem("memory", "search", "upgrade", "--json")),
        }

    def routes(self):
        """For each route in the schema: its parameters and their choices, and the keys it takes and gives."""
        schema, found = self.get(f"{self.url}/openapi.json"), {}

        def names(node, path):
            if "$ref" in node:
                node = schema["components"]["schemas"][node["$ref"].rpartition("/")[2]]
            yield path
            yield from (f"{path}={choice}" for choice in node.get("enum", ()))
            yield from [f"{path}={node['const']}"] if "const" in node else ()
            for key, child in node.get("properties", {}).items():
                yield from names(child, f"{path}.{key}")
            for key, step in (("items", "[]"), ("additionalProperties", ".*")):
                if isinstance(node.get(key), dict):
                    yield from names(node[key], path + step)
            for child in (*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("allOf", ())):
                yield from names(child, path)

        for path, methods in schema["paths"].items():
            for method, route in methods.items():
                bodies = {code: each for code, each in route["responses"].items() if code.startswith("2")}
                parts = [
                    (each["schema"], f"?{each['name']}" if each["in"] == "query" else each["in"])
                    for each in route.get("parameters", ())
                ] + [
                    (media.get("schema", {}), name)
                    for name, body in (bodies | {"body": route.get("requestBody", {})}).items()
                    for media in body.get("content", {}).values()
                ]
                label = f"{method.upper()} {re.sub(r'{.*?}', '{}', path)}"
                found[label] = {name for part in parts for name in names(*part)}
        return found

    def metrics(self):
        """For each metric: its labels, alone and with each of their values."""
        found = {}
        for name, labels in re.findall(r"^(\w+)(\{.*\})? ", self.text(f"{self.url}/metrics"), re.M):
            found.setdefault(name, set()).update(*re.findall(r'((\w+)="[^"]*")', labels))
        return found


def open_home(user):
    """Restores the released backup, and runs it on a market that has not moved since."""
    files, site = user.release.folder, Site()

    def told():
        return [body["fill"] for _, body in site.posts if body["kind"] == "fill"]

    user.remem("restore", files / "home.tar.gz", "--home", user.home)
    if (gateway := files / "gateway.sqlite3.gz").exists():  # a home has one, and a backup does not
        (user.home / gateway.stem).write_bytes(gzip.decompress(gateway.read_bytes()))
    seen = {"verify": user.remem("verify", "--home", user.home)}
    with served(site.app) as hook, user.bot(BACKED_UP_AT, {"notify.webhook_url": f"{hook}/hook"}) as bot:
        bot.replay()
        seen |= {"contents": bot.contents(), "answers": bot.passing_answers(), "routes": bot.routes()}
        seen["books"] = bot.books()
        seen["stories"] = bot.stories(seen["books"])
        seen["probes"] = {path: bot.http.get(bot.url + path).status_code for path in ("/healthz", "/readyz")}
        for name in ("memory", "debates"):
            bot.remem(name, "export", f"{name}.jsonl")
            seen[f"{name} export"] = json_lines((user.folder / f"{name}.jsonl").read_text())
        wait_for(lambda: len(told()) >= user.release.untold, "the fills that the gateway had not told of")
    return seen | {"told": told()}


def trade_on(user):
    """Runs the opened home for twelve more hours, with a language model, a webhook and a listener."""
    site, stream = Site(), {}

    def listen(reply):
        kind = None
        with suppress(httpx2.HTTPError):
            for line in reply.iter_lines():
                field, _, value = line.partition(": ")
                if field == "event":
                    kind = value
                elif field == "data":
                    stream.setdefault(kind, []).append(json.loads(value))
                    if kind == "event" and json.loads(value)["kind"] == "control":
                        return

    with (
        served(LanguageModel().app) as model,
        served(site.app) as hook,
        ThreadPoolExecutor(1) as pool,
        user.bot(END, speaking(model) | {"notify.webhook_url": f"{hook}/hook"}) as bot,
        bot.http.stream("GET", "stream") as reply,
    ):
        listener = pool.submit(listen, reply)
        bot.replay()
        seen = {path: bot.all(path) for path in ("fills", "decisions", "debates")}
        seen |= {"portfolio": bot.get("portfolio"), "metrics": bot.metrics(), "books": bot.books()}
        seen["paused"] = bot.post("control/pause")
        seen["undone"] = bot.post("memories/edits/1/undo")
        listener.result(PATIENCE_S)
        wait_for(lambda: {"fill", "summary"} <= {body["kind"] for _, body in site.posts}, "notifications")
    webhook = {body["kind"]: body for _, body in site.posts}
    return seen | {"stream": stream, "webhook": webhook, "verify": user.remem("verify", "--home", user.home)}


def backtest_on_released_replies(user):
    replies = user.folder / "replies.sqlite3"
    shutil.copy(user.release.folder / "llm-replies.sqlite3", replies)
    before = recorded_replies(replies)
    return user.backtests() | {"replies": (before, recorded_replies(replies))}


def script_with_limits_as_before(user):
    return user.script(LIMITS_AS_BEFORE)


def recorded_replies(path):
    with closing(sqlite3.connect(path)) as replies:
        return set(replies.execute("SELECT key, body FROM replies"))


@dataclass(frozen=True)
class Release:
    """What was recorded, and the two ways of comparing with it."""

    name: str
    portfolios: tuple[str, ...] = ()
    """Those beside `main` that have routes of their own."""
    untold: int = 0
    """How many fills were waiting to be notified, in messages that its gateway had not read."""

    candles = CANDLES

    @property
    def folder(self):
        return FIXTURES / self.name

    @property
    def history(self):
        """The flag that gives its daily bars, if it has any."""
        return ("--history", self.folder / "history") if (self.folder / "history").exists() else ()

    def read(self, name):
        content = (self.folder / name).read_bytes()
        text = (gzip.decompress(content) if name.endswith(".gz") else content).decode()
        return json_lines(text) if ".jsonl" in name else json.loads(text)

    def changes(self, old, new):
        return list(differences(old, new))[:20]

    def withdrawn(self, section, offered):
        """The names in a section of surface.json that `offered` lacks."""
        lacking = {
            name: sorted(set(parts) - set(offered[name])) if name in offered else ["all of it"]
            for name, parts in self.read("surface.json")[section].items()
        }
        return {name: parts for name, parts in lacking.items() if parts}

    def withdrawn_keys(self, section, answers):
        return self.withdrawn(section, {name: key_paths(answer) for name, answer in answers.items()})


_DEFAULT_PORTFOLIOS = ("hold", "trend", "no_memory", "no_strategy", "constant", "debate", "slow_trend")
FIRST = Release("release-1")
SECOND = Release("release-2", (*_DEFAULT_PORTFOLIOS, "mine", "paper", "stopped", "halted"), untold=14)
RELEASES = {each.name: each for each in (FIRST, SECOND)}


def pytest_generate_tests(metafunc):
    """A test runs for every release, or for the one that its `release` mark names."""
    if "release" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("release")
        metafunc.parametrize(
            "release",
            [RELEASES[name] for name in (mark.args if mark else RELEASES)],
            ids=lambda each: each.name,
        )


@pytest.fixture(scope="session")
def observe(tmp_path_factory):
    """Does a slow thing once for a release. Each `place` is a folder of its own."""

    @cache
    def user_at(place, release):
        return User(tmp_path_factory.mktemp(place), release)

    return cache(lambda place, action, release: action(user_at(place, release)))


@pytest.fixture
def user(tmp_path, release):
    return User(tmp_path, release)


@pytest.fixture
def opened_home(observe, release):
    return observe("owner", open_home, release)


@pytest.fixture
def traded_on(observe, release, opened_home):
    return observe("owner", trade_on, release)


@pytest.fixture
def backtested(observe, release):
    return observe("tester", backtest_on_released_replies, release)


@pytest.fixture
def researched(observe):
    return observe("researcher", User.research, FIRST)


@pytest.fixture
def stored_runs(observe, release):
    return observe("collector", User.stored_runs, release)


@pytest.fixture
def script_results(observe, release):
    return observe("script", script_with_limits_as_before, release)


@pytest.fixture
def new_bot(tmp_path):
    """On a new home, with one bar traded and no daily history. A checkpoint spares it the training."""
    user = User(tmp_path, FIRST)
    (user.home / "checkpoints").mkdir(parents=True)
    shutil.copy(FIRST.folder / "model.safetensors", user.home / "checkpoints/current.safetensors")
    shutil.copy(FIRST.folder / "bot.toml", user.home / "remem.toml")
    with user.bot("2024-03-11T00:15:00Z") as bot:
        bot.replay()
        yield bot
