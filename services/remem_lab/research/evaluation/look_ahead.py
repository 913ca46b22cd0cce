"""Checks, on the user's own data, that a different future changes no past decision or forecast."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from remem.errors import UserError
from remem.market.candles import Candles
from remem.market.funding import BASE_RATE, Funding
from remem.market.panel import FEWEST_COINS, PanelScale
from remem.market.series import Series
from remem.market.timescale import Timescale
from remem.scoring.conclusions import Conclusion
from remem.settings.reasoning import DEFAULT_LLM
from remem.strategies.answers import StrategyError
from remem.strategies.base import hidden_streams
from remem.symbols import split_symbol
from remem.text import first_few
from remem.times import DAY, NEVER, YEAR, to_datetime
from remem.trial.network import cuts_until
from remem.turns.speaker import ModelVoice, PromptEcho
from remem_lab.backtest import periods
from remem_lab.backtest.backtesting import TRAINING_SHARE, Backtest
from remem_lab.backtest.own_debate import forum_of
from remem_lab.backtest.trial import TrialResult
from remem_lab.research.evaluation.own_reads import OwnReads
from remem_lab.research.evaluation.skill import result_of, trial_from

_LOOKBACKS = 3
_ROUNDS_TO_LEARN_FROM = 400
"""With eight coins, enough for recall to answer and for every path of the network to be fitted."""
_PASSED = (
    "Other later prices, {funding}listings, watched bars and series changed no earlier decision or forecast. "
    "It takes the times in your files on trust, and cannot see hindsight in the strategy's code or "
    "parameters."
)
_FAILED = (
    "The look-ahead check failed: a decision or a forecast changed with later data. "
    "Trust none of these figures."
)

_Forecasts = dict[tuple[str, int], dict[str, float]]
"""By entrant and round, and then by symbol."""


class LookAhead(NamedTuple):
    outcome: Literal["passed", "failed", "incomplete"]
    note: str
    """What it covers, or else what is wrong."""


def other_future(candles: Candles, time: int, seed: int) -> Candles:
    """The same bars up to those that close at `time`, and other prices and volumes after.

    Each symbol goes its own way, and at first against its true move, so that their order changes too.
    """
    later, random = (
        candles.known_at > time,
        np.random.default_rng([seed, zlib.crc32(candles.symbol.encode())]),
    )
    known = len(candles) - int(later.sum())
    fell = 0 < known < len(candles) and candles.close[known] < candles.close[known - 1]
    jump = random.uniform(0.05, 0.15) * (1 if fell else -1)
    factor = np.where(later, np.exp(jump + np.cumsum(random.normal(0, 0.003, len(candles)) * later)), 1)
    prices = {name: getattr(candles, name) * factor for name in ("open", "high", "low", "close")}
    return replace(candles, **prices, volume=candles.volume * np.where(later, 3, 1))


def other_values(series: Series, time: int, seed: int) -> Series:
    """The same values up to those known at `time`, and after that its own values at random, with noise."""
    random, known = np.random.default_rng(seed), series.values_at(time)
    later = random.choice(series.values, len(series) - len(known))
    later += random.normal(0, series.values.std() or 1, len(later))
    return Series(series.known_at, np.concatenate([known, later]))


def other_rates(funding: Funding, time: int, seed: int, end: int = NEVER) -> Funding:
    """The same settlements up to `time`. Those after it, up to `end`, pay the other side, and more."""
    kept = funding.times <= end
    times, rates, marks = funding.times[kept], funding.rates[kept], funding.marks[kept]
    random, later = np.random.default_rng([seed, zlib.crc32(funding.symbol.encode())]), times > time
    others = np.where(rates < 0, 1, -1) * random.uniform(5, 30, len(times)) * BASE_RATE
    return Funding(funding.symbol, times, np.where(later, others, rates), marks * ~later)


def other_symbols(market: Sequence[Candles], time: int) -> list[Candles]:
    """The same bars up to `time`. Then those yet to list never do, one ends, and a new one lists."""
    listed = [candles for candles in market if candles.known_at[0] <= time]
    model = max(listed, key=lambda candles: int(candles.open_time[-1]))
    later = model[model.known_at > time]
    newcomer = replace(later, symbol=f"LATER{split_symbol(model.symbol)[1]}")
    ended = [each[each.known_at <= time] if each is model else each for each in listed]
    return [*ended, newcomer] if len(later) else listed


def same_past(backtest: Backtest, market: Sequence[Candles], time: int, seed: int = 0) -> bool:
    """Whether decisions and forecasts up to `time` stay the same when later data changes, or is cut off."""
    true, *others = _futures(backtest, market, time, seed)
    decisions, forecasts = _past(*true, time)
    try:
        pasts = [_past(*other, time) for other in others]
    except StrategyError:  # before `time`, where it had not failed with the true future
        return False
    return len(decisions) > 0 and all(decisions.equals(made) and said == forecasts for made, said in pasts)


def same_learning(backtest: Backtest, market: Sequence[Candles], time: int) -> bool:
    """The same of memory, the network and the characters, with a fit of the network at `time` itself."""
    scale = PanelScale(market[0].interval)
    start = time - int(cuts_until(0, YEAR)[1]) - scale.interval
    recent = periods.between(market, start - _ROUNDS_TO_LEARN_FROM * scale.round)
    trials = (trial_from(bars, plan, start) for plan, bars in _futures(backtest, recent, time, seed=0))
    true, *others = (_forecasts(result_of(trial, backtest) if trial else None, time) for trial in trials)
    return all(other == true for other in others)


def _futures(
    backtest: Backtest, market: Sequence[Candles], time: int, seed: int
) -> Iterator[tuple[Backtest, Sequence[Candles]]]:
    """The true one, an altered one, and one that is cut off."""
    market, backtest = backtest.traded(market), backtest.watching(market)
    yield backtest, market
    repriced, days, watched = (
        [other_future(c, time, seed) for c in each] for each in (market, backtest.history, backtest.watched)
    )
    series = {name: other_values(each, time, seed) for name, each in backtest.series.items()}
    funding = {symbol: other_rates(each, time, seed) for symbol, each in backtest.funding.items()}
    yield replace(backtest, history=days, watched=watched, series=series, funding=funding), repriced
    days, watched = ([c[c.known_at <= time] for c in each] for each in (backtest.history, backtest.watched))
    series = {name: each.until(time) for name, each in backtest.series.items()}
    notes = [note for note in backtest.notes if (note.known_at or 0) <= time]
    # A day without any record is charged the base rate, so the records go on to the end of this one.
    funding = {symbol: other_rates(each, time, seed, time + DAY) for symbol, each in backtest.funding.items()}
    cut_off = replace(backtest, history=days, watched=watched, series=series, notes=notes, funding=funding)
    yield cut_off, other_symbols(market, time)


def _past(plan: Backtest, market: Sequence[Candles], time: int) -> tuple[pl.DataFrame, _Forecasts]:
    """Up to `time`. A strategy may fail after it, as when it names the symbol that was made to end."""
    data = plan.prepare(market)
    try:
        result = plan.run_on(data)
    except StrategyError:
        interval = data.grid.interval
        result = replace(plan).run_on(data.window(int(data.grid.times[0]) - interval, time - interval + 1))
    decided = result.decisions.drop("order_status")  # later bars settle what becomes of an order
    return decided.filter(pl.col("time") <= to_datetime(time)), _forecasts(result.trial, time)


def _forecasts(trial: TrialResult | None, time: int) -> _Forecasts:
    if trial is None:
        return {}
    return {
        (name, begins): said
        for name, entrant in trial.entrants.items()
        for begins, row in zip(trial.rounds.times.tolist(), entrant.forecasts, strict=True)
        if begins <= time and (said := trial.rounds.by_symbol(row))
    }


def check(market: Sequence[Candles], backtest: Backtest) -> LookAhead:
    market, backtest = backtest.traded(market), backtest.watching(market)
    if backtest.needs_a_language_model:
        voice = ModelVoice(
            forum_of(backtest.built, DEFAULT_LLM), backtest.settings, Timescale(market[0].interval)
        )
        backtest = replace(backtest, turn_speaker=PromptEcho(voice))
    if backtest.source:  # a copy imports the modules beside it afresh
        backtest = replace(backtest, strategy=replace(backtest.source))
    with (reads := OwnReads(backtest.strategy)).watched():
        is_causal = _is_causal(market, backtest)
    return of_reads(reads.found, bool(backtest.funding)) if is_causal else LookAhead("failed", _FAILED)


def of_reads(own_reads: Sequence[str], has_funding: bool = False) -> LookAhead:
    if not own_reads:
        return LookAhead("passed", _PASSED.format(funding="funding, " * has_funding))
    return LookAhead(
        "incomplete",
        f"Look-ahead could not be checked: the strategy {first_few(own_reads, 3)}, and what it fetches by "
        "itself may hold the future. To have it checked, give that data with --series NAME=PATH, and read it "
        "with market.series(NAME).",
    )


def check_if_users(market: Sequence[Candles], backtest: Backtest) -> LookAhead:
    """For a result that is already there, and must not be lost. A built-in strategy is taken on trust."""
    if backtest.source and not backtest.source.path:
        return of_reads([])
    try:
        return check(market, backtest.by_rules())
    except UserError as error:
        return LookAhead("incomplete", f"Look-ahead could not be checked: {error}")


def unless_doubted(found: Conclusion, name: str, checked: LookAhead) -> Conclusion:
    if not found.edge or checked.outcome == "passed":
        return found
    return Conclusion(
        False, f"No edge shown: {name} beat a constant holding, as it would if it knew the future."
    )


def certified(found: Conclusion, name: str, checked: LookAhead) -> Conclusion:
    """The same, with the reason in front."""
    judged = unless_doubted(found, name, checked)
    return found if judged == found else Conclusion(False, f"{checked.note} {judged.sentence}")


def _is_causal(market: Sequence[Candles], backtest: Backtest) -> bool:
    """Trades three times on the last weeks of the data, and trains each time if the strategy does."""
    scale, times = Timescale(market[0].interval), periods.open_times(market)
    recent = periods.between(
        market, int(times[max(0, len(times) - _LOOKBACKS * scale.lookback // scale.interval)])
    )
    start, time = periods.cut_at(recent, TRAINING_SHARE), periods.cut_at(recent, 0.8)
    # A forecast that sees one bar too far shows only if the futures part as its round begins.
    begins = PanelScale(scale.interval).round_at(time)
    has_rounds = len(market) + len(backtest.watched) >= FEWEST_COINS and begins > start
    plan, time = replace(backtest, start=start, end=None), begins if has_rounds else time
    learns = has_rounds and hidden_streams(plan.built) is not None
    return same_past(plan, recent if plan.takes_a_model else market, time) and (
        not learns or same_learning(plan, market, time)
    )
