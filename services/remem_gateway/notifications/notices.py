"""What a user is told of, and in which words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from remem.contracts.executor import MAIN, Activity, Fill, PositionLeft
from remem.money import plain
from remem.portfolio.effects import effect_in_words
from remem.settings.gateway import NoticeKind
from remem.times import iso

Kind = NoticeKind | Literal["liquidation"]
"""No setting turns a liquidation's notice off."""
URGENT: tuple[Kind, ...] = ("liquidation", "halt", "outage")

_EVENT_KINDS: dict[str, Kind] = {
    "liquidation": "liquidation",
    "halt": "halt",
    "reducing": "halt",
    "gap": "outage",
    "day": "summary",
}
_ABOUT_THE_WHOLE_BOT = ("outage", "summary")
_TITLES = {
    "liquidation": "a portfolio was liquidated",
    "halt": "a limit was reached",
    "outage": "service status",
    "summary": "daily summary",
    "skill": "a verdict on skill",
}
_RESTING_ORDERS = {"limit": "a limit order", "stop": "a stop", "take_profit": "a take-profit"}


@dataclass(frozen=True)
class Notice:
    kind: Kind
    time: int
    text: str
    fill: Fill | None = None
    portfolio: str | None = None
    """None for what concerns the whole bot."""
    link: str = ""

    @property
    def title(self) -> str:
        """For a mail's subject or a phone's banner."""
        what = f"{self.fill.side} {self.fill.symbol}" if self.fill else _TITLES[self.kind]
        return f"ReMem Trader: {what}"


def of_events(activity: Activity, dashboard_url: str) -> Iterator[Notice]:
    for event in activity.events:
        if kind := _EVENT_KINDS.get(event.kind):
            portfolio = None if kind in _ABOUT_THE_WHOLE_BOT else event.portfolio
            link = dashboard_url and f"{dashboard_url}/"
            yield Notice(kind, event.time, _named(portfolio) + event.text, portfolio=portfolio, link=link)


def of_fill(fill: Fill, why: str, left: PositionLeft | None, dashboard_url: str) -> Notice:
    """`why` is the decision's own account, or empty if the executor could not be asked."""
    verb = "Bought" if fill.side == "BUY" else "Sold"
    realises = fill.effect in ("reduce", "close", "flip") if fill.effect else fill.side == "SELL"
    result = f", result {fill.realised:+,.2f}" if realises else ""
    trade = f"{verb} {plain(fill.quantity)} {fill.symbol} at {plain(fill.price)}"
    if fill.effect:
        trade = f"{effect_in_words(fill.side, fill.effect).capitalize()}: {trade[0].lower()}{trade[1:]}"
    if order := _RESTING_ORDERS.get(fill.priced_by):  # after an outage, its bar may be long past
        trade += f", by {order} in the bar of {iso(fill.time)}"
    trade += f"; costs {fill.cost:,.2f}{result}."
    label = "When it was placed" if fill.priced_by == "limit" else "Why"
    reason = (
        why and f"{label}: {why.partition(f' {fill.symbol}: ')[2].removesuffix(' It has filled.') or why}"
    )
    text = " ".join(filter(None, [trade, reason, _position(left) if left else ""]))
    link = f"{dashboard_url}/#/decisions/{fill.decision_id}" if dashboard_url and fill.decision_id else ""
    return Notice("fill", fill.time, _named(fill.portfolio) + text, fill, fill.portfolio, link)


def left_by(fill: Fill, activity: Activity) -> PositionLeft | None:
    """An entry and its stop can fill in one bar, and only the last of them leaves the position as it is."""
    is_last = not any(each.symbol == fill.symbol and each.id > fill.id for each in activity.fills)
    return activity.positions.get(fill.symbol) if is_last else None


def _position(left: PositionLeft) -> str:
    if not left.quantity:
        return "The position is closed."
    size = f"{'short ' if left.quantity < 0 else ''}{plain(abs(left.quantity))}"
    return f"The position is now {size}, or {abs(left.weight):.1%} of equity."


def _named(portfolio: str | None) -> str:
    return "" if portfolio in (None, MAIN) else f"Portfolio {portfolio}. "
