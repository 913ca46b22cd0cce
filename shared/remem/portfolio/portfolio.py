"""A portfolio that trades its signals through the cost gate and risk limits, live and in backtests."""

from collections.abc import Sequence

from remem.contracts.executor import Side
from remem.money import to_decimal
from remem.portfolio import gate, risk
from remem.portfolio.account import Account, Priced, TradeDecision
from remem.portfolio.gate import Aim, Signal
from remem.portfolio.risk import Check
from remem.portfolio.state import Holding
from remem.times import MINUTE


class LimitedPortfolio(Account):
    def watch_stop(self, symbol: str, low: float) -> None:
        """A breach is remembered, so one during an outage still sells on the first fresh bar."""
        holding = self.book.holdings[symbol]
        if low <= risk.stop_price(holding, self._settings.risk):
            holding.stop_hit = True

    def _rule(
        self,
        time: int,
        bars: Sequence[Priced],
        signals: Sequence[Signal | None],
        late: bool,
        equity_before: float,
    ) -> list[TradeDecision]:
        limits = self._settings.risk
        risk.watch_losses(self.book, equity_before, limits)
        cap = min(1.0, limits.max_symbol_exposure / self.share)
        aims = {
            bar.symbol: self._aim(bar, signal)
            for bar, signal in zip(bars, signals, strict=True)
            if signal and not late and bar.symbol in self.symbols
        }
        scale = self._scale_to_total(aims, cap)
        rulings = []
        for bar in bars:
            aim = aims.get(bar.symbol)
            rulings.append(
                self._rule_on(time, bar, aim, min(aim.target, cap) * scale if aim else 0.0, cap, late)
            )
        return rulings

    def _aim(self, bar: Priced, signal: Signal) -> Aim:
        cost_bps = self.broker.cost_bps[bar.symbol](bar.close)
        return gate.aim(signal, self.book.holdings[bar.symbol].level, cost_bps, self._settings.gate)

    def _scale_to_total(self, aims: dict[str, Aim], cap: float) -> float:
        """The factor that fits all targets under the total cap. Other symbols count as they stand."""
        limit = self._settings.risk.max_total_exposure
        if limit >= 1:
            return 1.0
        wanted = sum(min(aim.target, cap) for aim in aims.values()) * self.share
        others = (
            sum(self.exposure(symbol) for symbol in self.book.holdings if symbol not in aims) * self.share
        )
        return min(1.0, max(limit - others, 0.0) / wanted) if wanted else 1.0

    def _rule_on(
        self, time: int, bar: Priced, aim: Aim | None, target: float, cap: float, late: bool
    ) -> TradeDecision:
        symbol, holding = bar.symbol, self.book.holdings[bar.symbol]
        exposure = self.exposure(symbol)
        self.watch_stop(symbol, bar.low)
        if late:
            stale = Check("late", False, "The bar arrived too late to trade on.")
            return TradeDecision(symbol, "late", exposure, exposure, checks=[stale])
        if reason := risk.forced_exit(self.book, holding, symbol in self.symbols):
            if not self.broker.is_dust(symbol):
                return self._exit(time, TradeDecision(symbol, reason, exposure, 0.0, aim=aim))
            holding.stop_hit = False
        if aim is None:
            return TradeDecision(
                symbol, "warming_up" if symbol in self.symbols else "not_traded", exposure, exposure
            )

        band = gate.band_around(target, cap, self._settings.gate)
        if exposure > target and self._over_limit(exposure, cap):
            return self._exit(time, TradeDecision(symbol, "over_limit", exposure, target, band, aim))
        destination = gate.approach(target, exposure, band, aim.tilted)
        if destination is None or (destination == 0 and self.broker.is_dust(symbol)):
            holding.level = aim.level
            return TradeDecision(symbol, "in_band", exposure, target, band, aim)
        reason = "tilt" if aim.tilted else "rebalance"
        return self._trade(time, TradeDecision(symbol, reason, exposure, target, band, aim), aim, destination)

    def _over_limit(self, exposure: float, cap: float) -> bool:
        total = self.book.invested / self.book.equity
        excess = max((exposure - cap) * self.share, total - self._settings.risk.max_total_exposure)
        return excess > risk.DRIFT_ALLOWED

    def _exit(self, time: int, ruling: TradeDecision) -> TradeDecision:
        """A sale that a limit calls for. Only a closed market holds it up."""
        check = risk.check_market(self.instruments[ruling.symbol])
        if not check.passed:
            return ruling._replace(reason=check.name, checks=[check])
        ruling = self._order(time, ruling._replace(checks=[check]), "SELL", ruling.exposure - ruling.target)
        if ruling.order and ruling.reason != "over_limit":
            holding = self.book.holdings[ruling.symbol]
            holding.level = None
            if holding.stop_hit:
                holding.buy_after = max(holding.buy_after, time + self._timescale.horizon)
        return ruling

    def _trade(self, time: int, ruling: TradeDecision, aim: Aim, destination: float) -> TradeDecision:
        holding = self.book.holdings[ruling.symbol]
        change = destination - ruling.exposure
        side: Side = "BUY" if change > 0 else "SELL"
        checks = risk.check_order(self.book, holding, self.instruments[ruling.symbol], side, time)
        if side == "BUY":
            room, check = self._room()
            change = min(change, room)
            checks.append(check)
        if refusal := next((check for check in checks if not check.passed), None):
            return ruling._replace(reason=refusal.name, checks=checks)
        holding.level = aim.level
        return self._order(time, ruling._replace(checks=checks), side, abs(change))

    def _room(self) -> tuple[float, Check]:
        """How much more may be bought under the total cap, counting buys not yet filled."""
        book, limits = self.book, self._settings.risk
        total = (book.invested + float(book.reserved)) / book.equity
        detail = (
            f"{total:.1%} of equity is invested. The caps are {limits.max_total_exposure:.0%} in all "
            f"and {limits.max_symbol_exposure:.0%} a symbol."
        )
        room = limits.max_total_exposure - total
        return room / self.share, Check("exposure_limit", room > 0, detail)

    def _order(self, time: int, ruling: TradeDecision, side: Side, change: float) -> TradeDecision:
        holding = self.book.holdings[ruling.symbol]
        quantity = to_decimal(change * self.share * self.book.equity / holding.price)
        if side == "SELL" and change >= ruling.exposure:
            quantity = holding.quantity
        order = (self.broker.buy if side == "BUY" else self.broker.sell)(ruling.symbol, quantity, time)
        detail = (
            f"The order is {'within' if order else 'below'} what the exchange's minimum and free cash allow."
        )
        checks = [*ruling.checks, Check("below_minimum", order is not None, detail)]
        if order is None:
            return ruling._replace(reason="below_minimum", checks=checks)
        self._start_waits(holding, side, time)
        return ruling._replace(order=order, checks=checks)

    def _start_waits(self, holding: Holding, side: Side, time: int) -> None:
        limits = self._settings.risk
        if side == "BUY":
            holding.sell_after = time + round(limits.min_hold_minutes * MINUTE)
        else:
            holding.buy_after = max(holding.buy_after, time + round(limits.cooldown_minutes * MINUTE))
