"""What a user is told of, and in which words."""

from collections.abc import Iterator
from dataclasses import dataclass

from remem.contracts.executor import Fill, Trades
from remem.money import plain
from remem.settings.gateway import NoticeKind

_EVENT_KINDS: dict[str, NoticeKind] = {"halt": "halt", "reducing": "halt", "gap": "outage", "day": "summary"}
_TITLES = {"halt": "a limit was reached", "outage": "service status", "summary": "daily summary"}


@dataclass(frozen=True)
class Notice:
    kind: NoticeKind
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


def notices_of(trades: Trades) -> Iterator[Notice]:
    for fill in trades.fills:
        yield Notice("fill", fill.time, _describe(fill), fill)
    for event in trades.events:
        if kind := _EVENT_KINDS.get(event.kind):
            yield Notice(kind, event.time, event.text)


def _describe(fill: Fill) -> str:
    trade = f"{plain(fill.quantity)} {fill.symbol} at {plain(fill.price)}"
    if fill.side == "BUY":
        return f"Bought {trade}; costs {fill.cost:,.2f}."
    return f"Sold {trade}; costs {fill.cost:,.2f}, result {fill.realised:+,.2f}."
