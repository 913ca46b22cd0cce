"""The forecast trial over all the folds together. It refits as it goes, so every fold and seed shares it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from remem.contracts.reasoning import RULES
from remem.contracts.trial import Lean
from remem.market.candles import Candles
from remem.scoring.rounds import Scorecard
from remem.scoring.skill import head_to_head
from remem.strategies.base import hidden_streams
from remem.trial.network import NETWORK
from remem.trial.past import PastTrial
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.trial import TrialResult
from remem_lab.research.evaluation.ablations import OF_THE_TRIAL, ablated

Forecasts = Mapping[int, Mapping[str, float]]
"""By round and symbol."""


class HeldTrial(NamedTuple):
    """Plain data, which a worker can give back."""

    result: TrialResult
    leans: Mapping[str, Sequence[Lean]]
    """What each variant of `hybrid` may trade on."""
    ablations: Mapping[str, Scorecard]
    """Of the network without each part that it reads."""

    def lead_over(self, ablation: str) -> dict[str, Any] | None:
        """The whole network's, on shared rounds, with the score and the fee of the one without that part."""
        if (card := self.ablations.get(ablation)) is None:
            return None
        fee = card.break_even_fee_bps
        return head_to_head(self.result.cards[NETWORK], card, len(self.ablations)).model_dump() | {
            "score": round(float(card.scores.mean()), 6) if len(card.scores) else None,
            "break_even_fee_bps": None if fee is None else round(fee, 2),
        }


def trial_from(market: Sequence[Candles], plan: Backtest, start: int) -> PastTrial | None:
    """The trial of a backtest from `start`, without training its policy."""
    return replace(plan, strategy="hold", params={}, start=start).prepare(market).trial


def result_of(trial: PastTrial, plan: Backtest) -> TrialResult:
    """Every entrant but the strategy itself."""
    return TrialResult.of(trial, hidden_streams(plan.built))


def hold_trial(
    market: Sequence[Candles], plan: Backtest, start: int, variants: Sequence[str]
) -> HeldTrial | None:
    """None with too few coins. The first variant has nothing taken out."""
    if (trial := trial_from(market, plan, start)) is None:
        return None
    result, leans, cards = result_of(trial, plan), {}, {}
    for name in variants:
        variant = ablated(plan, name)
        if (hidden := hidden_streams(variant.built)) is None:
            continue
        own = trial
        if name in ("no_debate", RULES):
            own = trial.under(variant.settings)
            own.words = () if name == RULES else trial.words
        if name == "no_embedding" and not own.words:  # nothing to hide, so the whole's fits serve
            hidden = hidden_streams(plan.built) or frozenset()
        leans[name] = own.leans(hidden)
        if name in OF_THE_TRIAL:
            cards[name] = Scorecard.of(result.rounds, own.network(hidden))
    return HeldTrial(result, leans, cards)
