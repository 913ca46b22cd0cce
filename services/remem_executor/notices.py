"""The events that a step gives rise to, each as its kind and its text."""

from collections.abc import Iterator, Mapping

from remem.contracts.executor import MAIN
from remem.money import plain
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Step
from remem.times import DAY, iso

Notice = tuple[str, str]


def of_gaps(last_decided: Mapping[str, int], time: int) -> Iterator[Notice]:
    for since in sorted(set(last_decided.values())):
        symbols = ", ".join(symbol for symbol, at in last_decided.items() if at == since)
        yield (
            "gap",
            f"No decisions on {symbols} between {iso(since)} and {iso(time)}: no usable bars reached the "
            "executor. The exchange had none, the bot was off for over a day, or a message was set aside.",
        )


def of_the_day(before: PortfolioState, after: PortfolioState) -> Iterator[Notice]:
    """On the first bar of a day: how the last one ended. The gateway adds the ranking."""
    if not before.day or after.day <= before.day:
        return
    funding = f", and {before.funding:,.2f} paid in funding" if before.is_margin else ""
    change = before.equity / before.day_start_equity - 1 if before.day_start_equity else 0.0
    yield (
        "day",
        f"{iso(before.day * DAY)[:10]}: equity {before.equity:,.2f} {before.currency}, "
        f"{change:+.2%} on the day. Since its start: {before.fills} fill{'s' * (before.fills != 1)}, "
        f"{before.costs - before.funding:,.2f} in fees and slippage{funding}.",
    )


def of_expired_answers(before: PortfolioState, after: PortfolioState) -> Iterator[Notice]:
    for answer in before.posted:
        if answer.expires_at <= after.time and answer not in after.posted:
            yield "strategy", f"The answer for {iso(answer.effective_at)} expired before it could be traded."


def of_liquidation(step: Step, currency: str) -> Iterator[Notice]:
    if closed := [each for each in step.executions if each.priced_by == "liquidation"]:
        prices = ", ".join(f"{each.symbol} at {plain(each.price)}" for each in closed)
        fee = f"The fee was {sum(each.fee for each in closed):,.2f} {currency}."
        owed = sum(each.amount for each in step.transfers if each.kind == "insurance")
        insured = f" The insurance fund covered {owed:,.2f} {currency}." if owed else ""
        yield "liquidation", f"Liquidated, as equity fell to the maintenance margin: {prices}. {fee}{insured}"


def of_limits(name: str, before: PortfolioState, after: PortfolioState) -> Iterator[Notice]:
    if after.is_wiped_out:
        if before.halted != after.halted:
            yield "halt", f"{after.halted} The portfolio trades no more."
        return
    opening, closing = ("new positions", "Closing") if after.is_margin else ("buying", "Selling")
    if after.reducing and (not before.reducing or after.day > before.day):
        yield "reducing", f"{after.reducing} No more {opening} until midnight UTC."
    if after.halted and not before.halted:
        command = "remem clear-halt" if name == MAIN else f"remem clear-halt --portfolio {name}"
        what_next = (
            f"{closing} everything, and cancelling every resting order. Run `{command}` to trade again."
        )
        yield "halt", f"{after.halted} {what_next}"
