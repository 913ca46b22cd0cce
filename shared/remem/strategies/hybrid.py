"""The hybrid: trained networks read the market's state, recalled precedents and the debate's signal.

The slow side sets the base holding: the trend rule, which the slow network moves within bounds. The fast side
forecasts the next hours' risk, and may tilt the position once it has earned trust.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar, cast

import numpy as np

from remem.contracts.executor import Forecast
from remem.contracts.reasoning import Advice
from remem.contracts.trial import Lean, Stream
from remem.market.candles import Bools, Floats, Ints
from remem.market.slow import HISTORY_NEEDED_DAYS
from remem.market.state import REFERENCE_VOL
from remem.memory.slow.recall import no_recall
from remem.policy import Forecasts, Policy, in_force, llm_stance
from remem.policy.gate import tilt
from remem.policy.sizing import slow_holding, with_risk_forecast
from remem.policy.slow.network import slow_inputs, without_streams
from remem.portfolio.broker import one_way_cost_bps
from remem.strategies.aims import CostGate, Explanation, slow_view
from remem.strategies.context import StrategyContext
from remem.strategies.data import MarketData
from remem.strategies.signals import Signals, SignalStrategy
from remem.strategies.traits import Traits
from remem.times import iso

T = TypeVar("T")

TOO_FEW_DAYS = f"No symbol has {HISTORY_NEEDED_DAYS} daily bars yet, so the base holding is a constant one"


class _FastInputs(NamedTuple):
    states: Floats
    recall: Floats
    verdicts: Floats
    advice: list[Advice]
    in_force: Ints
    """For each bar, which of the advice applies, or -1."""


class Tilts(NamedTuple):
    """What may move the base holding, on each bar."""

    levels: Floats
    """The part of the symbol's share that the actor would hold."""
    edges_bps: Floats
    trust: Floats
    llm_stances: Floats


class Hybrid(SignalStrategy):
    _traits = Traits(has_default_limits=True, band="by default", needs_policy=True, may_read_memory=True)

    memory: bool = True
    """False hides the precedents of both timescales from the policy."""
    slow_memory: bool = True
    """False hides only the slow ones."""
    network: bool = True
    """False leaves the trend rule as it is."""
    debate: bool = True
    """False hides the debate's signals."""
    embedding: bool = True
    """False hides only the embedding of their words."""

    def signals(self, context: StrategyContext, symbol: str, rows: slice) -> Signals:
        data = context.data
        times = data.close_times(symbol, rows)
        if (policy := data.policy()) is None:
            return Signals(np.full(len(times), np.nan))
        inputs = self._fast_inputs(data, policy, symbol, rows)
        forecasts = policy.forecast(inputs.states, inputs.recall, inputs.verdicts)
        base = _constant_base(context, forecasts, inputs.states)
        if (slow := times >= data.slow_since).any():
            holdings = self._once_a_day(self._slow_holdings, context, policy, symbol, times[slow])
            base[slow] = with_risk_forecast(holdings, inputs.states[slow], forecasts.annual_vol[slow])
        stances = np.array([*map(llm_stance, inputs.advice), 0.0])
        if not policy.trust:  # a level must not outlast the checkpoints that were trusted
            context.kept("levels").pop(symbol, None)
        trust = policy.trust * ~np.isnan(inputs.states[:, 0])
        tilts = Tilts(forecasts.level, forecasts.edge_bps, trust, stances[inputs.in_force])
        sides = _sides(data.leans(self._hidden_streams()), symbol, times, context) if self.network else 0.0
        return through_the_gate(context, symbol, rows, base, tilts, sides)

    def _hidden_streams(self) -> frozenset[Stream]:
        shown: dict[Stream, bool] = {"memory": self.memory, "strategy": self.debate}
        shown["embedding"] = self.embedding or not self.debate
        return frozenset(stream for stream, is_shown in shown.items() if not is_shown)

    def explain(self, context: StrategyContext, symbol: str, row: slice) -> Explanation:
        """The forecast with every input, and again with each one masked."""
        data = context.data
        if (policy := data.policy()) is None:
            return Explanation()
        states, recall, verdicts, known, applying = self._fast_inputs(data, policy, symbol, row)
        forecasts = policy.forecast(
            np.tile(states, (4, 1)),
            np.concatenate([recall, recall, recall * np.nan, recall]),
            np.concatenate([verdicts, verdicts, verdicts, verdicts * np.nan]),
            mask_state=np.array([False, True, False, False]),
        )
        advice = known[applying[0]] if applying[0] >= 0 else None
        masked = {
            "memory": self.memory and np.isnan(recall[0, 0]),
            "strategy": self.debate and advice is None,
            "embedding": self.embedding and advice is not None and policy.uses_embedding(advice) is False,
        }
        times = data.close_times(symbol, row)
        if times[0] >= data.slow_since:
            holdings, slow_side = self._once_a_day(self._explain_slow_side, context, policy, symbol, times)
            bases = with_risk_forecast(holdings, states, forecasts.annual_vol)
        else:
            bases = _constant_base(context, forecasts, states)
            slow_side = Explanation(note=TOO_FEW_DAYS)
        whole, no_state, no_memory, no_verdict = _each(forecasts, np.nan_to_num(bases))
        return replace(
            slow_side,
            missing=[*(name for name, absent in masked.items() if absent), *slow_side.missing],
            debate_id=advice.debate_id if advice else None,
            checkpoint=policy.name,
            forecast=whole,
            without={"state": no_state, "memory": no_memory, "strategy": no_verdict},
        )

    def _fast_inputs(self, data: MarketData, policy: Policy, symbol: str, rows: slice) -> _FastInputs:
        times, recall = data.close_times(symbol, rows), data.recall(symbol, rows)
        advice = list(data.advice_for(symbol, times)) if self.debate else []
        if not self.embedding:
            advice = [each.model_copy(update={"embedding": None}) for each in advice]
        return _FastInputs(
            states=data.states(symbol, rows),
            recall=recall if self.memory else recall * np.nan,
            verdicts=policy.advice_rows(advice, times),
            advice=advice,
            in_force=in_force(advice, times),
        )

    def _warnings(self, data: MarketData, first: int, last: int) -> Iterator[str]:
        if data.slow_since > first:
            when = "throughout" if data.slow_since > last else f"until {iso(data.slow_since)}"
            yield (
                f"The hybrid's slow side needs {HISTORY_NEEDED_DAYS} daily bars of a traded symbol, "
                f"so its base holding was a constant one {when}. Give earlier daily bars with --history."
            )

    def _once_a_day(
        self,
        work: Callable[[StrategyContext, Policy, str, Ints], T],
        context: StrategyContext,
        policy: Policy,
        symbol: str,
        times: Ints,
    ) -> T:
        """Live, one bar is asked about at a time, and the slow side's inputs stay the same for a day."""
        data, slow, risk = context.data, policy.slow, context.rules.risk
        frame = data.slow_frame(symbol)
        if len(times) > 1 or (days := frame.rows_at(times))[0] < 0:
            return work(context, policy, symbol, times)
        slot = work.__name__, symbol, risk.target_volatility, self._recalls_weeks, self.network, self.debate
        recall = self._slow_recall(data, symbol, days).tobytes()
        inputs = policy, frame, int(days[0]), int(slow.in_force(times)[0]), recall
        if slot not in data.kept or data.kept[slot][0] != inputs:
            data.kept[slot] = inputs, work(context, policy, symbol, times)
        return cast(T, data.kept[slot][1])

    def _slow_holdings(self, context: StrategyContext, policy: Policy, symbol: str, times: Ints) -> Floats:
        """NaN where there is no slow state. The network runs once for bars that share a day and a fit."""
        data, slow, risk = context.data, policy.slow, context.rules.risk
        frame = data.slow_frame(symbol)
        days = frame.rows_at(times)
        firsts = _changes(days) | _changes(slow.in_force(times))
        states, tilts = frame.states_at(times[firsts]), np.zeros(firsts.sum())
        if self.network and (known := days[firsts] >= 0).any():
            recall = self._slow_recall(data, symbol, days[firsts][known])
            inputs = slow_inputs(states[known], recall, debate=self.debate)
            tilts[known] = slow.tilts(times[firsts][known], inputs)
        holdings = slow_holding(states, tilts, risk.target_volatility, policy.prior_settings)
        return np.asarray(holdings[np.cumsum(firsts) - 1])

    def _explain_slow_side(
        self, context: StrategyContext, policy: Policy, symbol: str, times: Ints
    ) -> tuple[Floats, Explanation]:
        """The holding with every stream, then without the state, the precedents and the verdict in turn.

        Its parts add the streams one after another, so they sum to it.
        """
        data, slow, risk = context.data, policy.slow, context.rules.risk
        frame = data.slow_frame(symbol)
        if (days := frame.rows_at(times))[0] < 0:
            return np.full(4, np.nan), Explanation()
        states, recall = frame.states[days], self._slow_recall(data, symbol, days)
        whole, no_memory = slow_inputs(
            np.tile(states, (2, 1)), np.concatenate([recall, recall * np.nan]), debate=self.debate
        )
        no_state, no_verdict = without_streams(whole, "state"), without_streams(whole, "strategy")
        state_alone = without_streams(whole, "memory", "strategy")
        variants = np.array([whole, no_state, no_memory, no_verdict, state_alone, whole * np.nan])
        tilts = slow.tilts(times.repeat(len(variants)), variants) * self.network
        holdings = slow_holding(states, tilts, risk.target_volatility, policy.prior_settings)
        of_all, _, _, of_state_and_memory, of_state, rule = holdings.tolist()
        parts = {"rule": rule}
        if self.network:
            parts["network"] = of_state - rule
            parts |= {"memory": of_state_and_memory - of_state} if self._recalls_weeks else {}
            parts |= {"verdict": of_all - of_state_and_memory} if self.debate else {}
        missing = ["slow_memory"] if self._recalls_weeks and np.isnan(recall[0, 0]) else []
        return holdings[:4], Explanation(missing, parts=parts, slow=slow_view(frame, int(days[0]), recall[0]))

    @property
    def _recalls_weeks(self) -> bool:
        return self.memory and self.slow_memory and self.network

    def _slow_recall(self, data: MarketData, symbol: str, days: Ints) -> Floats:
        return data.slow_recall(symbol, days) if self._recalls_weeks else no_recall(len(days))


def _constant_base(context: StrategyContext, forecasts: Forecasts, states: Floats) -> Floats:
    """Without a slow side: a fixed part of the share, sized by the forecast of risk."""
    sized = np.minimum(forecasts.prior * (context.rules.risk.target_volatility / REFERENCE_VOL), 1)
    return np.where(np.isnan(states[:, 0]), np.nan, sized)


def _sides(leans: Sequence[Lean], symbol: str, times: Ints, context: StrategyContext) -> Floats:
    """1 where the trial's network puts the coin in the better half, -1 in the worse. 0 unless that pays."""
    hurdle_bps, sides = (
        context.rules.gate.hurdle * context.rules.broker.fee_and_slippage_bps,
        np.zeros(len(times)),
    )
    for lean in leans[bisect_right(leans, times[0], key=lambda each: each.expires_at) :]:
        if lean.effective_at > times[-1]:
            break
        if lean.pays_up_to_bps > hurdle_bps:
            rows = slice(*times.searchsorted([lean.effective_at, lean.expires_at]).tolist())
            sides[rows] = (symbol in lean.better) - (symbol in lean.worse)
    return sides


def through_the_gate(
    context: StrategyContext,
    symbol: str,
    rows: slice,
    base: Floats,
    tilts: Tilts,
    sides: Floats | float = 0.0,
) -> Signals:
    """A language model's say moves the base holding. The actor's level pulls on that, as far as trusted.

    What comes of those is doubled in the panel's better half, and sold in its worse.
    """
    data, rules, held = context.data, context.rules, context.kept("levels")
    levels, edges_bps, trust, llm_stances = tilts
    say = rules.gate.llm_say * llm_stances
    anchors = np.where(say != 0, (base + say).clip(0, 1), base)
    costs_bps = one_way_cost_bps(rules.broker, data.ticks(symbol, rows), data.candles(symbol).close[rows])
    hurdles_bps, may_tilt = rules.gate.hurdle * costs_bps, (trust > 0) & ~np.isnan(anchors)
    to_pass = np.where(may_tilt, hurdles_bps, np.inf)
    gated = tilt(anchors, levels, edges_bps, to_pass, held.get(symbol, math.nan))
    if not math.isnan(level := gated.levels.item(-1)):
        held[symbol] = level
    numbers = (each.item(-1) for each in (say, trust, gated.gains_bps, hurdles_bps))
    unmoved = gated.targets(anchors, trust)
    targets = np.where(np.equal(sides, 0), unmoved, np.minimum(unmoved * (1 + sides), 1))
    gate = CostGate(held.get(symbol) if may_tilt[-1] else None, *numbers)
    gate = gate._replace(lean=float(np.nan_to_num(targets[-1] - unmoved[-1])))
    return Signals(targets, None, base, edges_bps, gated.passed, gate)


def _changes(values: Ints) -> Bools:
    """Marks the first value, and each that differs from the one before."""
    return np.concatenate([[True], values[1:] != values[:-1]])


def _each(forecasts: Forecasts, bases: Floats) -> list[Forecast]:
    columns = forecasts.probabilities, forecasts.edge_bps, forecasts.annual_vol, bases
    return [
        Forecast(probabilities=probabilities, edge_bps=edge_bps, annual_vol=annual_vol, prior=base_exposure)
        for probabilities, edge_bps, annual_vol, base_exposure in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]
