import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.processes import RedisServer

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

for name in list(os.environ):
    if name in ("GEMINI_API_KEY", "GOOGLE_API_KEY", "REMEM_HOME") or (
        name.startswith("REMEM_") and "__" in name
    ):
        del os.environ[name]


def need(present, reason):
    """Skip where something optional is absent. CI has everything, so there it is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def market_data():
    folder = os.environ.get("REMEM_TEST_DATA", "")
    need(folder and Path(folder).is_dir(), "REMEM_TEST_DATA does not name a folder of real market data")
    return Path(folder).resolve()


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
