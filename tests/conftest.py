import os
import shutil
from pathlib import Path

for library in ("OMP", "OPENBLAS", "MKL"):  # as the command does, and before numpy is imported
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

pytest.register_assert_rewrite("tests.support")

from tests.support.processes import RedisServer  # noqa: E402
from tests.support.servers import LanguageModel, Qdrant, Site, served  # noqa: E402

_DATA = Path(os.environ["REMEM_TEST_DATA"]).resolve() if os.environ.get("REMEM_TEST_DATA") else None
_SLOW_FOLDERS = {"arena", "dashboard", "released", "system"}
_SLOW_FIXTURES = {"checkpoint", "market_data", "program"}
"""A trained policy, real data, or another program such as Redis."""

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

for name in list(os.environ):
    if name in ("GEMINI_API_KEY", "GOOGLE_API_KEY", "REMEM_HOME", "REMEM_CONFIG_DIR") or (
        name.startswith("REMEM_") and "__" in name
    ):
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """The system tests take longest, and so go first."""
    for item in items:
        if item.path.parent.name in _SLOW_FOLDERS or _SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
    items.sort(key=lambda item: item.path.parent.name != "system")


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
