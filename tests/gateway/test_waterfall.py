"""A decision's waterfall, from a real portfolio through the decision log."""

from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from remem.contracts.executor import Forecast
from remem.contracts.feed import Quote
from remem.market.timescale import Timescale
from remem.portfolio import controls
from remem.portfolio.steps import Step
from remem.runtime.database import Database
from remem.settings.trading import MarginSettings
from remem.strategies.aims import Explanation
from remem.strategies.data import share_of
from remem.times import MINUTE
from remem_executor.decision_log import DecisionLog, Grounds
from remem_executor.ledger import Ledger
from remem_executor.portfolios import write_step
from remem_executor.schema import MIGRATIONS
from remem_executor.upgrades import complete_first_decisions
from remem_gateway.explanations.waterfall import waterfall_of
from tests.support.portfolios import OwnStrategy, Signal, Trader

LAST_DIGIT = 1e-4
TRUSTED = Signal(0.4, level=1.0, edge_bps=80, trust=0.5, llm_stance=0.8)


class Logged:
    """Two symbols, of which the first is steered and the second may be held beside it."""

    def __init__(self, **options):
        super().__init__(symbols=2, **options)
        self.database = Database(Path(mkdtemp(dir=".")) / "executor.db", MIGRATIONS, durable=False)
        self.ledger, self.log = Ledger(self.database), DecisionLog(self.database)
        self.ledger.open_state("main", self.state)
        self.price, self.equities, self.executions = 100.0, {}, {}

    def move(self, factor=1.0, signal=0.5, beside=None, late=0, minutes=1, quoted=False):
        self.price = round(self.price * factor, 2)
        self.time += (minutes - 1) * MINUTE
        bid = Decimal(str(self.price))
        quote = Quote(bid=bid, ask=bid + Decimal("0.01"), time=self.time + MINUTE) if quoted else None
        self.write(self.bars([self.price, 50.0], [signal, beside], late=late, quotes=(quote, None)))

    def command(self, name):
        step = Step(self.time)
        symbol = "BTCUSDT" if name == "close" else None
        controls.obey(self.account, name, symbol, {"BTCUSDT"} if symbol else (), step)
        self.write(step)
        self.time += MINUTE * (name == "close")

    def relist(self, status="TRADING", traded=True, delisted=False):
        listing = self.account.listing
        changed = listing.instruments["BTCUSDT"].model_copy(update={"status": status})
        symbols = frozenset({"ETHUSDT", "BTCUSDT"} if traded else {"ETHUSDT"})
        gone = frozenset({"BTCUSDT"} if delisted else ())
        listing = type(listing)({**listing.instruments, "BTCUSDT": changed}, symbols, gone)
        self.data.latest = replace(self.data.latest, listing=listing)
        self.account.follow(listing)
        self.time += MINUTE * delisted

    def write(self, step):
        grounds = [self._grounds(each) for each in step.decisions]
        written = write_step("main", self.state, step, grounds, [], self.ledger, self.log)
        for fill, execution in zip(written.fills, step.executions, strict=True):
            self.executions[fill.decision_id] = execution
        # Fills at a quote or a last price have paid their fees since the decision was made.
        at_once = [each for each in step.executions if each.priced_by != "open"]
        for decision in written.decisions:
            self.equities[decision.id] = self.state.equity + float(sum(each.cost for each in at_once))

    def _grounds(self, decision):
        aim = self.aims.get(decision.symbol) if decision.time == self.time else None
        explanation = self.engine.runner.explain(decision.symbol, decision.time) if aim else Explanation()
        if aim and isinstance(self, Trader):
            whole, masked = (
                Forecast(probabilities=[1], edge_bps=0, annual_vol=0.5, prior=aim.prior * k)
                for k in (1, 0.9 if explanation.gate.trust else 1)
            )
            explanation = replace(explanation, checkpoint="c", forecast=whole, without={"memory": masked})
        return Grounds("hybrid", share_of(self.account.listing), aim, explanation=explanation)

    def decisions(self):
        ids = [key for (key,) in self.database.execute("SELECT id FROM decisions")]
        return [self.log.get(key, self.ledger.fill_of(key), Timescale(MINUTE)) for key in ids]

    def play(self, script):
        with self.database.transaction():
            for verb, arguments in script:
                getattr(self, verb)(**arguments)
        return self.decisions()


class LoggedTrader(Logged, Trader):
    pass


class LoggedOwnStrategy(Logged, OwnStrategy):
    def _tell_the_strategy(self, signals, late):
        exposures = [each.base if isinstance(each, Signal) else each or 0 for each in signals]
        super()._tell_the_strategy(None if signals[0] is None else [each / 2 for each in exposures], late)


def logged(own=False, **options):
    return (LoggedOwnStrategy if own else LoggedTrader)(**options)


def bar(factor=1.0, signal=0.5, **more):
    return "move", {"factor": factor, "signal": signal, **more}


def command(name):
    return "command", {"name": name}


def relist(**changes):
    return "relist", changes


BOUGHT = [bar(), bar()]
WAYS_TO_EACH_REASON = {
    "rebalance": ({}, BOUGHT),
    "in_band": ({}, BOUGHT),
    "tilt": ({}, [bar(signal=TRUSTED)] * 2),
    "warming_up": ({}, [*BOUGHT, bar(signal=None)]),
    "late": ({}, [*BOUGHT, bar(late=10 * MINUTE)]),
    "stop_loss": ({"stop_loss": 0.05}, [*BOUGHT, bar(0.9), bar()]),
    "halt_exit": ({"max_drawdown": 0.01, "stop_loss": 0}, [*BOUGHT, bar(0.9), bar()]),
    "halted": ({"max_drawdown": 0.01, "stop_loss": 0}, [*BOUGHT, bar(0.9), bar()]),
    "daily_loss": ({"daily_loss": 0.01, "stop_loss": 0}, [*BOUGHT, bar(0.9, 1.0)]),
    "flatten": ({}, [*BOUGHT, command("flatten"), bar(), bar()]),
    "paused": ({}, [command("pause"), bar()]),
    "closed": ({}, [*BOUGHT, command("close")]),
    "delisted": ({}, [*BOUGHT, relist(delisted=True), bar()]),
    "redenominated": ({}, [*BOUGHT, bar(10, minutes=5)]),
    "symbol_removed": ({}, [*BOUGHT, relist(traded=False), bar(), bar()]),
    "not_traded": ({}, [relist(traded=False), bar()]),
    "not_trading": ({}, [*BOUGHT, command("flatten"), relist(status="BREAK"), bar()]),
    "over_limit": ({"max_symbol_exposure": 0.25}, [*BOUGHT, bar(1.5), bar()]),
    "min_hold": ({"min_hold_minutes": 60}, [*BOUGHT, bar(signal=0.1)]),
    "cooldown": ({"min_hold_minutes": 0, "cooldown_minutes": 60}, [*BOUGHT, bar(signal=0.0), bar()]),
    "below_minimum": ({"own": True}, [bar(signal=0.0005)]),
    "exposure_limit": (
        {"max_total_exposure": 0.4, "min_hold_minutes": 60},
        [bar(signal=0.8, beside=0.0)] * 2 + [bar(1.02, signal=0.2, beside=0.6)],
    ),
}


def total(steps):
    return sum(step.change for step in steps)


def change_by(name, steps):
    return total(step for step in steps if step.name == name)


def check_sums(decision):
    fall = waterfall_of(decision)
    exactly = {"abs": 1e-12}
    assert total(fall.to_target) == pytest.approx(fall.target, **exactly)
    assert total(fall.to_order) == pytest.approx(fall.order, **exactly)
    assert fall.target == pytest.approx(decision.target_weight, abs=LAST_DIGIT)
    assert change_by("gap", fall.to_order) == pytest.approx(fall.target - fall.position, **exactly)
    if fall.position_after is not None:
        assert fall.position + fall.order + total(fall.to_position) == pytest.approx(
            fall.position_after, **exactly
        )
    assert fall.order * {"BUY": 1, "SELL": -1}.get(decision.action, 0) == abs(fall.order)
    return fall


def check_each_step_is_what_it_is_named(decision, fall, trader):
    """Sums alone would hold even if one step swallowed the mistakes of the others."""
    limits, gate = trader.engine.rules.risk, decision.gate
    near = {"abs": 3 * LAST_DIGIT}
    assert change_by("limits", fall.to_target) <= 0
    if min(limits.max_symbol_exposure, limits.max_total_exposure) == 1:
        assert change_by("limits", fall.to_target) == 0
    if gate and not gate.trust:
        assert change_by("tilt", fall.to_target) == 0
    if gate and 0 <= gate.prior + gate.say <= 1:
        assert change_by("llm", fall.to_target) == pytest.approx(gate.say * decision.share, **near)
    if decision.action != "HOLD" and (short := change_by("band", fall.to_order)):
        assert abs(short) == pytest.approx(gate.band * decision.share / 2, **near)
    if decision.override:
        assert "override" in [step.name for step in [*fall.to_target, *fall.to_order]]
    if fall.band and decision.reason == "in_band":
        assert fall.band.low - 2 * LAST_DIGIT <= fall.position <= fall.band.high + 2 * LAST_DIGIT
    if "outside the no-trade band" in decision.why:
        assert not fall.band.low <= fall.position <= fall.band.high


def check_against_the_books(decision, fall, equity, execution):
    worth = float(decision.price) / equity
    assert abs(fall.order) == pytest.approx(float(decision.order_quantity or 0) * worth, abs=3 * LAST_DIGIT)
    if execution:
        assert fall.position_after == pytest.approx(execution.units_after * worth, abs=3 * LAST_DIGIT)


SIGNALS = (
    st.none()
    | st.floats(0, 1)
    | st.builds(
        Signal,
        st.floats(0, 1),
        level=st.sampled_from([0, 0.25, 0.5, 0.75, 1]),
        edge_bps=st.floats(-90, 90),
        trust=st.sampled_from([0, 0.3, 1]),
        llm_stance=st.floats(-2, 2),
        side=st.sampled_from([0, 0, -1, 1]),
    )
)
BARS = st.builds(
    bar,
    st.floats(0.88, 1.15),
    SIGNALS,
    beside=SIGNALS,
    late=st.sampled_from([0] * 7 + [10 * MINUTE]),
    minutes=st.sampled_from([1] * 7 + [300]),
    quoted=st.booleans(),
)
COMMANDS = st.sampled_from(
    [*map(command, ["pause", "resume", "flatten", "clear-halt"]), relist(status="BREAK"), relist()]
)
OPTIONS = st.fixed_dictionaries(
    {
        "own": st.booleans(),
        "max_symbol_exposure": st.sampled_from([1, 0.3]),
        "max_total_exposure": st.sampled_from([1, 0.5]),
        "min_hold_minutes": st.sampled_from([0, 3]),
        "cooldown_minutes": st.sampled_from([0, 3]),
        "daily_loss": st.sampled_from([0, 0.05]),
    }
)


def check_all(options, script):
    trader = logged(**options)
    decisions = trader.play(script)
    for decision in decisions:
        fall = check_sums(decision)
        check_each_step_is_what_it_is_named(decision, fall, trader)
        check_against_the_books(
            decision, fall, trader.equities[decision.id], trader.executions.get(decision.id)
        )
    return decisions


@settings(max_examples=60, phases=[Phase.generate])
@given(OPTIONS, st.lists(st.one_of(BARS, BARS, BARS, COMMANDS), min_size=6, max_size=25))
def test_every_waterfall_sums_to_its_target_its_order_and_the_position_in_the_books(options, script):
    check_all(options, [bar(), *script])


@pytest.mark.parametrize("reason", WAYS_TO_EACH_REASON)
def test_the_sums_hold_for_each_kind_of_reason(reason):
    assert reason in {decision.reason for decision in check_all(*WAYS_TO_EACH_REASON[reason])}


@pytest.mark.parametrize("reason", ["rebalance", "tilt", "stop_loss", "over_limit", "min_hold", "late"])
def test_a_decision_of_the_first_release_sums_too_though_it_stored_no_order(reason):
    options, script = WAYS_TO_EACH_REASON[reason]
    trader = logged(**options)
    recorded = [waterfall_of(each) for each in trader.play(script)]
    trader.database.execute("UPDATE decisions SET detail = json_remove(detail, '$.trade', '$.wanted')")
    complete_first_decisions(trader.database._connection)
    for decision, whole in zip(trader.decisions(), recorded, strict=True):
        assert check_sums(decision).order == pytest.approx(whole.order, abs=2 * LAST_DIGIT)


def named(steps):
    return {step.name: round(100 * step.change, 2) for step in steps}


def test_a_trusted_tilt_shows_each_part_in_per_cent_of_equity():
    decision = LoggedTrader(max_symbol_exposure=0.3).play([bar(signal=TRUSTED)] * 2)[0]
    fall, say = waterfall_of(decision), 50 * decision.gate.say
    tilt = (50 - 20 - say) / 2
    assert say > 0
    assert named(fall.to_target) == pytest.approx(
        {"prior": 18, "memory": 2, "llm": say, "tilt": tilt, "limits": 30 - 20 - say - tilt}
    )
    assert named(fall.to_position) == {"fee": -0.03}
    assert fall.position_after == 0.2997


def test_a_sale_that_stops_inside_the_band_says_where_and_why():
    script = [bar(signal=0.74)] * 2 + [bar(signal=0.4)] * 2
    sale = next(each for each in LoggedTrader(min_hold_minutes=0).play(script) if each.action == "SELL")
    fall, half_band = waterfall_of(sale), 25 * sale.gate.band
    assert named(fall.to_order)["band"] == pytest.approx(half_band)
    assert f"trades only to {20 + half_band:.2f}%, halfway into the band" in sale.why


def test_a_stop_has_its_price_and_a_row_for_the_override():
    options, script = WAYS_TO_EACH_REASON["stop_loss"]
    stop = next(each for each in logged(own=True, **options).play(script) if each.reason == "stop_loss")
    assert named(waterfall_of(stop).to_target) == {"position": 23.06, "override": -23.06}
    assert stop.stop_price == pytest.approx(95, rel=0.003)
    assert f"stop-loss at {stop.stop_price}" in stop.why


@pytest.mark.parametrize(("side", "change"), [(1, 0.1), (-1, -0.1)])
def test_the_panels_ranking_is_a_step_between_the_tilt_and_the_limits(side, change):
    decision = logged().play([bar(signal=Signal(0.2, side=side))])[0]
    steps = {step.name: step.change for step in waterfall_of(decision).to_target}
    assert list(steps)[-3:] == ["tilt", "panel", "limits"]
    assert (steps["panel"], steps["limits"]) == (change, 0)
    assert sum(steps.values()) == pytest.approx(0.1 + change)


def on_margin(script, **options):
    """The decisions on the first symbol that ordered something. Its weights are half of the signals."""
    decisions = logged(own=True, broker=MarginSettings(max_leverage=5), **options).play(script)
    for decision in decisions:
        check_sums(decision)
    return [each for each in decisions if each.symbol == "BTCUSDT" and each.action != "HOLD"]


def test_a_cap_cuts_a_short_upwards_and_its_band_lies_below_zero():
    (capped,) = on_margin([bar(signal=-4), bar(signal=None)], max_symbol_exposure=0.5)
    steps = [(each.name, each.change) for each in waterfall_of(capped).to_target]
    assert (steps, capped.fill.effect) == ([("strategy", -2), ("limits", 1.5)], "open")
    banded = on_margin([bar(signal=-1), bar(signal=-1), bar(signal=-2), bar(signal=None)], gate={"band": 0.2})
    assert dict(waterfall_of(banded[-1]).band) == {"low": -1.2, "high": -0.8}


def test_a_flip_that_may_only_close_and_a_liquidation_each_end_at_zero():
    script = [bar(signal=2), bar(signal=None), bar(0.95, signal=-2), bar(signal=None)]
    _, closed = on_margin(script, daily_loss=0.01)
    assert (closed.reason, closed.fill.effect, waterfall_of(closed).position_after) == (
        "close_only",
        "close",
        0,
    )
    _, ruined = on_margin([bar(signal=-8), bar(signal=None), bar(1.5, signal=None), bar(signal=None)])
    fall = waterfall_of(ruined)
    assert (ruined.reason, round(fall.position), fall.position_after) == ("liquidation", -4, 0)
