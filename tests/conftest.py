import gc
import os
import shutil
from pathlib import Path

for library in ("OMP", "OPENBLAS", "MKL"):  # as the command does, and before numpy is imported
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
gc.set_threshold(50_000)  # as a child process does

import pytest  # noqa: E402
import structlog  # noqa: E402
from hypothesis import settings  # noqa: E402
from xdist.scheduler import LoadFileScheduling  # noqa: E402

pytest.register_assert_rewrite("tests.support")

from tests.support.processes import RedisServer  # noqa: E402
from tests.support.servers import LanguageModel, Qdrant, Site, served  # noqa: E402

_DATA = Path(os.environ["REMEM_TEST_DATA"]).resolve() if os.environ.get("REMEM_TEST_DATA") else None
_SLOW_FOLDERS = ("system", "released", "dashboard", "arena")
_FIRST_FOLDERS = (*_SLOW_FOLDERS, "lab", "executor", "gateway", "rl")
"""Their files take longest. Those of the others are short, so the workers end together."""
_SLOW_FIXTURES = {"checkpoint", "market_data", "program"}
"""A trained policy, real data, or another program such as Redis."""

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# The default draws each logged traceback with its local variables, which takes half a second.
structlog.dev.ConsoleRenderer.get_active().exception_formatter = structlog.dev.plain_traceback

for name in list(os.environ):
    if name in ("GEMINI_API_KEY", "GOOGLE_API_KEY", "REMEM_HOME", "REMEM_CONFIG_DIR") or (
        name.startswith("REMEM_") and "__" in name
    ):
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in _SLOW_FOLDERS or _SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
    places = {folder: place for place, folder in enumerate(_FIRST_FOLDERS)}
    items.sort(key=lambda item: places.get(item.path.parent.name, len(places)))


def pytest_collection_finish():
    gc.freeze()  # spares the garbage collector the imported modules


def pytest_sessionfinish():
    gc.collect()  # while pytest still reports what a finaliser raises
    gc.freeze()


class _ReleasesTogether(LoadFileScheduling):
    """The files of `tests/released` share their restored homes, which each worker would run again."""

    def _split_scope(self, nodeid):
        return "tests/released" if nodeid.startswith("tests/released/") else super()._split_scope(nodeid)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return _ReleasesTogether(config, log) if config.getvalue("dist") == "loadfile" else None


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_files(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("REMEM_HOME", str(tmp_path_factory.mktemp("home")))  # where backtests are stored
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


def need(present, reason):
    """Skip where something optional is absent. CI has everything, so there it is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def market_data():
    need(_DATA and _DATA.is_dir(), "REMEM_TEST_DATA does not name a folder of real market data")
    return _DATA


@pytest.fixture(scope="session")
def program():
    def find(name):
        need(shutil.which(name), f"{name} is not installed")
        return shutil.which(name)

    return find


@pytest.fixture
def redis_server(program, tmp_path):
    server = RedisServer(program("redis-server"), tmp_path)
    server.start()
    yield server
    server.stop()


def _serving(stand_in):
    with served(stand_in.app) as stand_in.url:
        yield stand_in


@pytest.fixture
def model():
    yield from _serving(LanguageModel())


@pytest.fixture
def qdrant():
    yield from _serving(Qdrant())


@pytest.fixture
def site():
    yield from _serving(Site())


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """A policy trained on a short synthetic market of minute bars."""
    from remem_lab.backtest.backtesting import train
    from remem_lab.backtest.replay import HistoricalReplay
    from tests.support.bots import make_settings
    from tests.support.markets import scenario

    path = tmp_path_factory.mktemp("model") / "policy.safetensors"
    train(scenario(hours=1, history_days=8, seed=9).market, HistoricalReplay(make_settings())).save(path)
    return path
