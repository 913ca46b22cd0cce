"""The tutorials' commands, run as they are written, and the manual's links."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from remem.home import Home
from tests.support.bots import ROOT, Api, as_environment
from tests.support.processes import eventually, free_port

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
DEMO = "remem demo\n"


def commands_of(page):
    """Those before the demo is started, and those after."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    before, after = "".join(blocks).split(DEMO)
    return before, after


class Reader:
    """Someone in a checkout, who agrees when asked. Only the port and the model's address are not theirs."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        (folder / "examples").symlink_to(ROOT / "examples")
        self.environment = {key: value for key, value in os.environ.items() if key != "REMEM_HOME"}
        self.environment |= {
            "HOME": str(folder),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        self.environment |= as_environment({"gateway.port": self.port, "embedding.provider": "hashing"})

    def types(self, commands):
        script = commands.replace("127.0.0.1:8000", f"127.0.0.1:{self.port}")
        terminal, keyboard = os.openpty()
        os.write(terminal, b"y\n")
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=self.folder,
            env=self.environment,
            stdin=keyboard,
            capture_output=True,
            text=True,
        )
        os.close(terminal)
        os.close(keyboard)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @contextmanager
    def demo(self):
        log = self.folder / "demo.log"
        with log.open("w") as out:
            bot = subprocess.Popen(
                DEMO.split(), cwd=self.folder, env=self.environment, stdout=out, stderr=out
            )
        try:
            eventually(lambda: "/login?" in log.read_text() or bot.poll() is not None, 240, "the link")
            assert bot.poll() is None, log.read_text()
            yield Api(f"http://127.0.0.1:{self.port}", Home(self.folder / ".remem" / "demo"))
        finally:
            bot.send_signal(signal.SIGINT)
            bot.wait(60)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The tutorials share a home, so that the demo trains once."""
    return tmp_path_factory.mktemp("reader")


@pytest.fixture
def reader(folder):
    yield Reader(folder)
    (folder / "examples").unlink()
    (folder / "remem.toml").unlink(missing_ok=True)


def test_try_a_strategy(reader):
    before, _ = commands_of("try-a-strategy.md")
    printed = reader.types(before)
    assert "No edge shown" in printed.split("Look-ahead check: passed")[-1]
    assert "constant" in (reader.folder / "report.html").read_text()
    with reader.demo() as bot:
        decisions = eventually(lambda: bot.get("decisions", portfolio="mine")["items"], 60, "a decision")
        assert not bot.get("portfolio", portfolio="mine")["problem"]
    assert decisions[0]["portfolio"] == "mine"


def test_try_a_model(reader, model):
    before, _ = commands_of("try-a-model.md")
    reader.environment |= as_environment({"llm.base_url": model.url})
    reader.types(before)
    assert model.keys == {"your-key"}
    assert 14 <= len((reader.folder / "turns.jsonl").read_text().splitlines()) == len(model.chats) <= 20
    assert "Buy dips in coins that trend up" in json.dumps(model.chats[0])

    reader.environment["GEMINI_API_KEY"] = "your-key"
    with reader.demo() as bot:
        fills = eventually(lambda: bot.get("fills", portfolio="dips")["items"], 60, "the model's fill")
    assert fills[-1]["side"] == "BUY"


def test_connect_an_agent(reader, program):
    program("curl")
    with reader.demo() as bot:
        printed = reader.types(commands_of("connect-an-agent.md")[1])
        eventually(lambda: bot.get("fills", portfolio="agent")["items"], 60, "the agent's fill")
    assert '"error"' not in printed
    assert printed.count("effective_at") == 2


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)$", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
