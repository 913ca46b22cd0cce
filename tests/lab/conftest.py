import json
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from remem_cli.main import app
from tests.support.sweeps import MOMENTUM_FILE, daily_market, write_frames


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """A researcher's folder: daily bars of two coins, a strategy file, and an empty home."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REMEM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("COLUMNS", "200")
    (tmp_path / "momentum.py").write_text(MOMENTUM_FILE)
    frames = daily_market(3, days=300, symbols=("BTCUSDT", "ETHUSDT"))

    def run(line, exit_code=0):
        """In this process, so a `UserError` is raised."""
        done = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert done.exit_code == exit_code, done.output
        return done

    return SimpleNamespace(
        folder=tmp_path,
        runs=tmp_path / "home" / "runs",
        frames=frames,
        data=write_frames(tmp_path / "bars", frames),
        run=run,
        json=lambda line, exit_code=0: json.loads(run(f"{line} --json", exit_code).stdout),
    )
