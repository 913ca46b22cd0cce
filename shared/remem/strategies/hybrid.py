"""The hybrid: a trained policy reads the market's state, recalled precedents and the debate's verdict."""

from typing import ClassVar, NamedTuple

import numpy as np

from remem.contracts.executor import Forecast
from remem.contracts.reasoning import Advice
from remem.market.candles import Floats, Ints
from remem.policy import Forecasts, Policy, in_force, llm_stance
from remem.strategies.data import MarketData
from remem.strategies.signals import Explanation, SignalStrategy, signal_rows


class _Inputs(NamedTuple):
    states: Floats
    recall: Floats
    verdicts: Floats
    advice: list[Advice]
    in_force: Ints
    """For each bar, which of the advice applies, or -1."""


class Hybrid(SignalStrategy):
    needs_policy: ClassVar[bool] = True

    memory: bool = True
    """False hides the precedents from the policy."""
    debate: bool = True
    """False hides the verdict."""

    def signals(self, data: MarketData, symbol: str, rows: slice) -> Floats:
        if (policy := data.policy()) is None:
            return signal_rows(np.full(rows.stop - rows.start, np.nan))
        inputs = self._inputs(data, policy, symbol, rows)
        forecasts = policy.forecast(inputs.states, inputs.recall, inputs.verdicts)
        stances = np.array([*map(llm_stance, inputs.advice), 0.0])
        return signal_rows(
            np.where(np.isnan(inputs.states[:, 0]), np.nan, forecasts.prior),
            level=forecasts.level,
            edge_bps=forecasts.edge_bps,
            trust=policy.trust,
            llm_stance=stances[inputs.in_force],
        )

    def explain(self, data: MarketData, symbol: str, row: slice) -> Explanation:
        """The forecast with every input, and again with each one masked."""
        if (policy := data.policy()) is None:
            return Explanation()
        states, recall, verdicts, known, applying = self._inputs(data, policy, symbol, row)
        whole, no_memory, no_verdict = _each(
            policy.forecast(
                np.tile(states, (3, 1)),
                np.concatenate([recall, recall * np.nan, recall]),
                np.concatenate([verdicts, verdicts, verdicts * np.nan]),
            )
        )
        (no_state,) = _each(policy.forecast(states, recall, verdicts, mask_state=True))
        advice = known[applying[0]] if applying[0] >= 0 else None
        masked = {
            "memory": self.memory and np.isnan(recall[0, 0]),
            "strategy": self.debate and advice is None,
            "embedding": advice is not None and policy.uses_embedding(advice) is False,
        }
        return Explanation(
            missing=[name for name, absent in masked.items() if absent],
            debate_id=advice.debate_id if advice else None,
            checkpoint=policy.name,
            forecast=whole,
            without={"state": no_state, "memory": no_memory, "strategy": no_verdict},
        )

    def _inputs(self, data: MarketData, policy: Policy, symbol: str, rows: slice) -> _Inputs:
        times = data.candles(symbol).open_time[rows] + data.timescale.interval
        recall = data.recall(symbol, rows)
        advice = list(data.advice(symbol)) if self.debate else []
        return _Inputs(
            states=data.states(symbol, rows),
            recall=recall if self.memory else recall * np.nan,
            verdicts=policy.advice_rows(advice, times),
            advice=advice,
            in_force=in_force(advice, times),
        )


def _each(forecasts: Forecasts) -> list[Forecast]:
    columns = forecasts.probabilities, forecasts.edge_bps, forecasts.annual_vol, forecasts.prior
    return [
        Forecast(probabilities=probabilities, edge_bps=edge_bps, annual_vol=annual_vol, prior=base_exposure)
        for probabilities, edge_bps, annual_vol, base_exposure in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]
