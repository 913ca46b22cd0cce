"""Takes what outside agents send: checks it at once, and keeps it until its bar or its round."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np

from remem.contracts.answers import (
    ForecastReceipt,
    PostedAnswer,
    TargetsReceipt,
    TargetsRequest,
)
from remem.contracts.trial import PanelInfo, StrategyForecast
from remem.errors import UserError
from remem.market.candles import period_start
from remem.market.panel import PanelScale
from remem.portfolio.account import Account
from remem.portfolio.caps import gross_of
from remem.portfolio.state import Holding, PortfolioState
from remem.portfolio.targets import Target
from remem.runtime.database import Database
from remem.strategies.answers import checked_answer
from remem.strategies.indicators import Indicators
from remem.strategies.portfolio_view import Portfolio
from remem.strategies.posted import allocation_after, target_of
from remem.strategies.recent import RecentMarket
from remem.strategies.views import Market
from remem.text import first_few, one_line
from remem.times import DAY, HOUR, MINUTE, wall_ms
from remem_executor.plans import Plan
from remem_executor.portfolios import Portfolios

IDS_KEPT_MS = 7 * DAY
REPEATS_WITHIN_MS = MINUTE
"""Without an id, the same request counts as a retry for this long. TradingView retries for 15 seconds."""
WAITS_FOR_MS = HOUR
"""How long an answer outlasts the bar after its own, if the bot could not trade on either."""
LONGEST_REASON = 500
_COINS_NAMED = 40
_FEES_FORGIVEN = 0.01
"""Of equity. Fees lower it, and so raise the weights of what is held."""


class OutsideAgents:
    """Callers hold the transaction. `now` is market time."""

    def __init__(self, database: Database, portfolios: Portfolios, data: RecentMarket) -> None:
        self._database, self._portfolios, self._data = database, portfolios, data

    def take_targets(self, name: str, request: TargetsRequest, now: int) -> TargetsReceipt:
        account, digest = self._portfolios.account(name), _digest_of(request)
        symbols = sorted(request.targets if request.keep_others else account.listing.symbols)
        if earlier := self._repeated(name, request, symbols, digest):
            return TargetsReceipt(portfolio=name, effective_at=earlier, repeated=True)
        _require_trading(name, account)
        answer = self._checked(account, request, _next_after(now, self._data.timescale.interval))
        self._remember(name, [request.id] if request.id else _ids_of(symbols), digest, answer.effective_at)
        if request.id:  # it ends the repeats of what was sent without one
            self._forget(name, _ids_of(symbols))
        self._portfolios.post(name, answer)
        return TargetsReceipt(portfolio=name, effective_at=answer.effective_at, repeated=False)

    def take_forecast(
        self, name: str, scores: Mapping[str, float], panel: PanelInfo, now: int
    ) -> ForecastReceipt:
        if panel.first_round is None or not panel.symbols:
            raise UserError(f"No forecast trial is running. {panel.trouble}".strip())
        coins = f"The panel has {first_few(panel.symbols, _COINS_NAMED)}."
        known = {*panel.symbols, *self._data.latest.listing.symbols, *self._data.watched}
        if unknown := [symbol for symbol in scores if symbol not in known]:
            raise UserError(f"There is no coin {unknown[0][:40]!r}. {coins}")
        if (count := len(scores.keys() & panel.symbols)) < 2:
            raise UserError(f"A forecast ranks coins, so it needs scores for at least two. {coins}")
        length = PanelScale(self._data.timescale.interval).round
        time = max(_next_after(max(now, panel.last_round or 0), length), panel.first_round)
        self._database.execute(
            "REPLACE INTO agent_forecasts VALUES (?, ?, ?)", (name, time, json.dumps(scores))
        )
        return ForecastReceipt(portfolio=name, time=time, coins=count)

    def release_forecasts(self, time: int, plans: Mapping[str, Plan]) -> list[StrategyForecast]:
        """Those for the rounds that have begun by then, which nobody could read before."""
        query = "DELETE FROM agent_forecasts WHERE time <= ? RETURNING time, portfolio, scores"
        return [
            StrategyForecast(
                portfolio=name, version=plans[name].version, time=begins, values=json.loads(scores)
            )
            for begins, name, scores in sorted(self._database.execute(query, (time,)).fetchall())
            if name in plans
        ]

    def _checked(self, account: Account, request: TargetsRequest, effective_at: int) -> PostedAnswer:
        """The positions that are to stay count towards the sum of the weights."""
        data, portfolio = self._data, Portfolio.of(account)
        market = Market(data, data.latest.time, account.listing, Indicators(data))
        named = {symbol: target_of(each) for symbol, each in request.targets.items()}
        given = _beside_the_others(named, account) if request.keep_others else named
        try:
            checked = checked_answer(given, market, portfolio)
        except ValueError as error:
            raise UserError(f"Nothing was changed. The agent {error}") from None
        targets = {
            symbol: each.model_copy(
                update=asdict(checked.orders.get(symbol) or Target(checked.weights.get(symbol, 0.0)))
                | {"reason": one_line(each.reason, LONGEST_REASON)}
            )
            for symbol, each in request.targets.items()
        }
        reason = one_line(request.reason, LONGEST_REASON)
        return PostedAnswer(
            targets=targets,
            keep_others=request.keep_others,
            reason=reason,
            effective_at=effective_at,
            expires_at=effective_at + data.timescale.interval + WAITS_FOR_MS,
        )

    def _repeated(self, name: str, request: TargetsRequest, symbols: list[str], digest: str) -> int | None:
        """When the same request took effect. Without an id, it must still be the last word on its symbols."""
        query = """SELECT digest, effective_at FROM agent_requests
                   WHERE portfolio = ? AND id = ? AND received_at > ?"""
        ids = [request.id] if request.id else _ids_of(symbols)
        age_ms = IDS_KEPT_MS if request.id and not request.id_recurs else REPEATS_WITHIN_MS
        found = [self._database.execute(query, (name, each, wall_ms() - age_ms)).fetchone() for each in ids]
        if found and all(row and row[0] == digest for row in found):
            return int(found[0][1])
        if request.id and found[0]:
            raise UserError(f"The id {request.id!r} was used for other targets. Give each answer its own.")
        return None

    def _remember(self, name: str, ids: list[str], digest: str, effective_at: int) -> None:
        rows = [(name, each, digest, effective_at, wall_ms()) for each in ids]
        self._database.executemany("REPLACE INTO agent_requests VALUES (?, ?, ?, ?, ?)", rows)
        self._database.execute("DELETE FROM agent_requests WHERE received_at < ?", (wall_ms() - IDS_KEPT_MS,))

    def _forget(self, name: str, ids: list[str]) -> None:
        query = "DELETE FROM agent_requests WHERE portfolio = ? AND id = ?"
        self._database.executemany(query, [(name, each) for each in ids])


def _beside_the_others(named: dict[str, Target], account: Account) -> dict[str, float | Target]:
    """What prices have added to the others' weights is taken off the named ones, and not refused."""
    state, standing = account.state, allocation_after(account, account.state.posted).weights
    others = {symbol: weight for symbol, weight in standing.items() if symbol not in named}
    grown = _grown([each for symbol, each in state.holdings.items() if symbol in others], state)
    asked = sum(abs(each.weight) for each in named.values())
    excess = asked + gross_of(others) - account.costs.max_leverage
    if 0 < excess <= min(grown + _FEES_FORGIVEN * account.costs.max_leverage, asked):
        named = {s: replace(each, weight=each.weight * (1 - excess / asked)) for s, each in named.items()}
    return {**others, **named}


def _grown(holdings: list[Holding], state: PortfolioState) -> float:
    """As a fraction of equity. On margin a loss raises weights too, as it lowers what they are parts of."""
    grown = sum(max(abs(each.value) - abs(float(each.basis)), 0) for each in holdings) / state.equity
    if not state.is_margin:
        return grown
    lost = max(sum(float(each.basis) - each.value for each in holdings), 0)
    at_entry = sum(abs(float(each.basis)) for each in holdings) / (state.equity + lost)
    return max(grown, sum(abs(each.value) for each in holdings) / state.equity - at_entry)


def _ids_of(symbols: list[str]) -> list[str]:
    """A request without an id is kept under each of its symbols. No agent's id can hold a line break."""
    return [f"\n{symbol}" for symbol in symbols]


def _digest_of(request: TargetsRequest) -> str:
    return hashlib.sha256(json.dumps(request.model_dump(), sort_keys=True).encode()).hexdigest()[:32]


def _next_after(time: int, length: int) -> int:
    return int(period_start(np.array(time), length)) + length


def _require_trading(name: str, account: Account) -> None:
    if account.state.is_wiped_out:
        raise UserError(f"Nothing was changed. Portfolio {name} trades no more. {account.state.halted}")
    if account.state.is_stopped:
        why, command = ("is halted", "clear-halt") if account.state.halted else ("is paused", "resume")
        way_out = f"Its owner can run `remem {command} --portfolio {name}`."
        raise UserError(f"Nothing was changed. Portfolio {name} {why}. {way_out}")
