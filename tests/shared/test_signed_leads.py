"""Judging portfolios that have held shorts, or have lost everything."""

import json

import numpy as np
import pytest

from remem.scoring.conclusions import basis_of, conclude
from remem.scoring.curves import Curve
from remem.scoring.leads import Bounded, bounded_sharpe, deflated_lead, lead_over_yardstick, running_lead
from remem.scoring.statistics import sharpe
from remem.times import DAY

pytestmark = pytest.mark.filterwarnings("error")
NOISE = np.random.default_rng(1).normal(0, 0.01, (2, 400))


def curve(returns, has_shorted=True):
    unused = np.zeros(len(returns))
    return Curve.of(DAY * np.arange(1, 401), DAY, np.cumprod(1 + returns), unused, unused, has_shorted)


def test_the_sign_of_a_tiny_yardstick_does_not_move_the_lead():
    own, market = curve(NOISE[0] + 0.003), NOISE[1] + 0.003
    long, short = (lead_over_yardstick(own, curve(size * market)) for size in (0.001, -0.001))
    assert long.in_sharpe == pytest.approx(short.in_sharpe, abs=0.02)
    assert long.in_sharpe.value == pytest.approx(sharpe(NOISE[0] + 0.003 - 0.001 * market, 365), abs=0.01)
    assert conclude("it", long, 0.99).edge
    assert "judged by its returns over" in basis_of(long)
    assert not basis_of(lead_over_yardstick(curve(NOISE[0], has_shorted=False), curve(market)))


def test_good_days_do_not_make_up_for_ruin():
    own, other = curve(np.append(NOISE[0, :299] + 0.03, -1)), curve(NOISE[1] - 0.002)
    figures, lead = own.after_bill(0.1).thinned(10).figures(), lead_over_yardstick(own, other)
    json.dumps([figures, lead.as_json()], allow_nan=False)
    assert (figures["net_return"], figures["max_drawdown"]) == (-1, 1)
    assert max(figures["sharpe"], figures["sortino"], own.sharpe_with_idle_days) < 0
    assert max(lead.in_sharpe.high, bounded_sharpe(own).high, deflated_lead(own, other, 1)) <= 0
    assert lead.in_return == running_lead(own, other, 3) == pytest.approx([-other.equity[299]] * 3)
    assert conclude("it", lead, 1).sentence == "No edge here: it lost all its equity."
    assert Curve.chain([own, other]).figures()["net_return"] == -1


def test_outlasting_a_ruined_yardstick_is_no_edge():
    own, other = curve(NOISE[0]), curve(np.concatenate([NOISE[1, :99] - 0.03, [-1], np.zeros(300)]))
    lead = lead_over_yardstick(own, other)
    assert lead.in_return[:2] == pytest.approx((own.equity[-1], 0))
    assert not conclude("it", lead._replace(in_sharpe=Bounded(3, 1, 5)), 1).edge
