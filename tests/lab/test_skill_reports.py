"""The forecast trial in the reports of backtests, stored runs and comparisons."""

import re

import numpy as np
import pytest

from remem.errors import UserError
from remem.scoring.rounds import Scorecard
from remem.strategies import Strategy
from remem_lab import api
from remem_lab.research.joint_trial import JointTrial
from tests.support.sweeps import daily_market, write_frames

pytestmark = pytest.mark.slow

BASELINES = ["reversal", "momentum", "low_volatility"]


class Follower(Strategy):
    """It expects the last `days` to go on, and is silent on every tenth round."""

    days: int = 20

    def targets(self, market, portfolio):
        return None

    def forecast(self, market):
        closes = {symbol: market.bars(symbol).close for symbol in market.panel}
        known = len(closes[market.panel[0]])
        if known <= self.days or known % 10 == 0:
            return None
        return {symbol: each[-1] / each[-1 - self.days] for symbol, each in closes.items()}


@pytest.fixture(scope="module")
def frames():
    return daily_market(1, days=250, echo=0.6, symbols=[f"{letter * 3}USDT" for letter in "ABCDEFGH"])


def bands_in(page):
    """By entrant: its colour, and the height of its band from left to right."""
    found = {}
    for name, points, colour in re.findall(r'score of (.+?)">\s*<polygon points="(.+?)" fill="(.+?)"', page):
        highs, lows = np.split(np.array([float(point.split(",")[1]) for point in points.split()]), 2)
        found[name] = colour, lows[::-1] - highs
    return found


def test_a_backtest_and_its_stored_run_show_the_same_skill_and_narrowing_bands(workspace, frames):
    result = api.backtest(frames, Follower)
    own, stored = result.summary["skill"]["strategy"], api.load_run(result.run_id)
    row = result.skill.row(0, named=True)
    assert (row["name"], row["score"], [row["low"], row["high"]]) == (
        "strategy",
        own["score"],
        own["interval"],
    )
    assert (row["verdict"], row["missed"] > 15) == ("ahead", True)
    assert stored.skill.equals(result.skill)

    cell = result._repr_html_()
    assert f"<td>strategy</td><td>{own['score']:+.3f}</td><td>{own['break_even_fee_bps']:.1f} bp</td>" in cell
    assert "no promise of profit" in cell
    bands = bands_in(cell)
    assert len({colour for colour, _ in bands.values()}) == len(bands) == 4
    assert all(heights[-1] < 0.7 * heights[len(heights) // 4] for _, heights in bands.values())
    assert cell[cell.index('<div class="bands">') : cell.rindex("</figure>")] in stored._repr_html_()

    (stored.folder / "scores.npz").write_bytes(b"torn")
    with pytest.raises(UserError, match="is damaged"):
        workspace.run(f"runs show {stored.id}")


def test_the_terminal_and_the_page_have_the_trial_only_with_eight_coins(workspace, frames):
    write_frames(workspace.folder / "eight", frames)
    printed = workspace.run("backtest --data eight --strategy hold --report page.html").stdout
    assert re.search(r"\n reversal .* bp .* - .* to ", printed)
    assert "a fill costs at least 11 bp" in printed
    assert bands_in((workspace.folder / "page.html").read_text()[:200_000]).keys() == {*BASELINES}
    assert "skill" not in workspace.run("backtest --data bars --strategy hold").stdout.lower()
    assert api.load_run("last").skill.is_empty()


def test_a_comparison_has_shared_entrants_once_and_each_strategy_under_its_name(workspace, frames):
    found = api.compare(frames, {"<b>short": Follower(days=1), "momentum": Follower(), "hold": "hold"})
    summary = found.summary
    assert (
        list(summary["skill"])
        == found.skill["name"].to_list()
        == ["<b>short", *BASELINES, "portfolio momentum"]
    )
    alone, joint = (
        summary["portfolios"]["momentum"]["skill"]["strategy"],
        summary["skill"]["portfolio momentum"],
    )
    assert alone["score"] == joint["score"]
    assert alone["interval"][0] > joint["interval"][0]

    (pair,) = summary["head_to_head"]
    short, long = (found.entrants[name].cards["strategy"] for name in ("<b>short", "momentum"))
    lead = (short.scores[np.isin(short.times, long.times)] - long.scores).mean()
    assert (pair["rounds"], pair["lead"]) == (len(long.times), pytest.approx(lead, abs=1e-6))
    assert found.head_to_head("portfolio momentum", "<b>short")["verdict"] == "ahead"
    with pytest.raises(UserError, match="no entrant called 'hold'"):
        found.head_to_head("hold", "reversal")
    assert "&lt;b&gt;short against portfolio momentum" in found._repr_html_()
    assert "<b>short" not in found._repr_html_()

    again = api.compare_runs(*[row["run"] for row in summary["portfolios"].values()]).summary
    assert list(again["skill"].values()) == list(summary["skill"].values())


def test_an_entrant_that_differs_between_portfolios_stands_once_for_each_version():
    def trial(network):
        scores = {"reversal": 0.0, "network": network}
        cards = {name: Scorecard(np.arange(3), *[np.full(3, score)] * 4) for name, score in scores.items()}
        return {"reversal": {"kind": "baseline"}, "network": {"kind": "network"}}, cards

    joint = JointTrial.of({"main": trial(0.3), "dear": trial(0.3), "no_memory": trial(0.1)})
    assert list(joint.skill) == ["reversal", "network of main", "network of no_memory"]
    assert [pair["lead"] for pair in joint.pairs] == [0.2]
