"""Checkpoints, recorded replies, and what the research commands print."""

import shutil
import sqlite3
from contextlib import closing

import pytest


def recorded_replies(path):
    with closing(sqlite3.connect(path)) as replies:
        return set(replies.execute("SELECT key, body FROM replies"))


@pytest.mark.parametrize("table", ["fills.csv", "decisions.csv"])
def test_the_released_checkpoint_backtests_to_the_released_rows(researched, release, table):
    def numbers(rows):
        return [
            row | {name: float(row[name]) for name in ("close", "prior") if row.get(name)} for row in rows
        ]

    assert release.changes(numbers(release.read("backtest.json.gz")[table]), numbers(researched[table])) == []


def test_the_released_checkpoint_backtests_to_the_released_figures(researched, release):
    figures = release.read("backtest.json.gz")["backtest"]
    del figures["warnings"]
    assert release.changes(figures, researched["backtest"]) == []


def test_a_backtest_on_released_replies_runs_and_keeps_them(researcher, researched, release, tmp_path):
    """A prompt may be reworded, and so miss its recording. The stand-in answers those."""
    before = recorded_replies(shutil.copy(release.folder / "llm-replies.sqlite3", tmp_path))
    spoken = researched["backtest --llm"]["llm"]
    assert spoken["replayed"] + spoken["calls"] > 0
    assert before
    assert before <= recorded_replies(researcher.folder / "replies.sqlite3")


def test_the_research_commands_give_every_released_key_and_column(researched, release):
    assert release.withdrawn_keys("research", researched) == {}
