"""A report's charts say what they leave out."""

from remem_lab import api
from remem_lab.reports import charts
from tests.support.sweeps import Momentum


def test_symbols_and_fills_that_are_not_drawn_are_counted_in_the_title(workspace, monkeypatch):
    result = api.backtest(workspace.frames, Momentum, store=False)
    assert [
        chart["title"] for chart in charts.price_charts(result.run.grid.tested, result.run.fills_by_symbol())
    ] == ["BTCUSDT", "ETHUSDT"]

    monkeypatch.setattr(charts, "_MOST_SYMBOLS", 1)
    monkeypatch.setattr(charts, "_MOST_FILLS", 3)
    (chart,) = charts.price_charts(result.run.grid.tested, result.run.fills_by_symbol())
    assert "1 of 2 symbols" in chart["title"]
    assert f"first 3 of its {result.summary['by_symbol']['BTCUSDT']['fills']} fills" in chart["title"]
    assert sum(len(trace["x"]) for trace in chart["data"][1:]) == 3
