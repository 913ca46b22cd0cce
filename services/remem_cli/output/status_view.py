"""Prints the gateway's answers for `remem status`."""

import math
from decimal import Decimal
from typing import Any

from remem.settings.feed import FUTURES
from remem_cli.output import printing

Json = dict[str, Any]

_SOURCES = {"synthetic": "a synthetic market", "replay": "a replay", "exchange": "the live market"}
_SPOT_COLUMNS = {
    "Net return": "{net_return:+.2%}",
    "Costs": "{costs:.2%}",
    "Max drawdown": "{max_drawdown:.2%}",
    "Exposure": "{mean_exposure:.0%}",
    "Fills": "{fills:,}",
}
_MARGIN_COLUMNS = {
    "Net return": "{net_return:+.2%}",
    "Fees": "{margin[fees]:.2%}",
    "Slippage": "{margin[slippage]:z.2%}",
    "Funding": "{margin[funding]:z.2%}",
    "Max drawdown": "{max_drawdown:.2%}",
    "Net exposure": "{mean_exposure:z.0%}",
    "Leverage": "{margin[mean_leverage]:.2f}",
    "Fills": "{fills:,}",
}


def _is_wiped_out(portfolio: Json) -> bool:
    """Of a portfolio or a standing."""
    return bool(portfolio["margin"]) and not Decimal(portfolio["equity"])


def describe_state(portfolio: Json) -> str:
    """The end of a sentence that begins "The bot is"."""
    which = "" if portfolio["name"] == "main" else f" --portfolio {portfolio['name']}"
    if _is_wiped_out(portfolio):
        return f"halted for good. {portfolio['state_reason']}"
    pause = f"paused until `remem resume{which}`"
    if portfolio["state"] == "active" and portfolio["paused"]:
        return f"{pause}."
    if portfolio["state"] == "active":
        symbols = ", ".join(portfolio["paused_symbols"])
        return f"active, but on {symbols} {pause}." if symbols else "active."
    state = (
        f"halted until `remem clear-halt{which}`"
        if portfolio["state"] == "halted"
        else f"only {'reducing' if portfolio['margin'] else 'selling'} for today"
    )
    return f"{state}{f', and {pause}' if portfolio['paused'] else ''}. {portfolio['state_reason']}"


def print_status(
    url: str, status: Json, portfolio: Json | None, performance: Json | None, skill: Json | None = None
) -> None:
    console = printing.console()
    console.print(_headline(url, status), style="bold", soft_wrap=True)
    if portfolio:
        who = "The bot" if portfolio["name"] == "main" else f"Portfolio {portfolio['name']}"
        console.print(f"{who} is {describe_state(portfolio)}", _totals(portfolio), sep="\n", soft_wrap=True)
        if portfolio["positions"]:
            _print_positions(portfolio["positions"], on_margin=bool(portfolio["margin"]))
        else:
            console.print("No open positions.")
        if portfolio["orders"]:
            _print_orders(portfolio["orders"], "entry" if portfolio["margin"] else "purchase")
        if portfolio["forgotten"]:
            console.print(_forgotten(portfolio["forgotten"]), style="yellow", soft_wrap=True)
    if performance and performance["standings"]:
        _print_standings(performance["standings"])
        _print_ranking(performance["standings"], performance["shared_since"])
    if skill and (skill["items"] or skill["panel"]["first_round"]):
        _print_skill(skill)
    expected = [sentence for service in status["services"] for sentence in service["expected"]]
    for sentence in status["degraded"]:
        if sentence not in expected:
            console.print(f"Degraded: {sentence}", style="yellow", soft_wrap=True)
    for sentence in (*expected, *status["notes"]):
        console.print(sentence, soft_wrap=True)


def _headline(url: str, status: Json) -> str:
    text = status["phase"].capitalize()
    if progress := status["progress"]:
        text += f" ({progress['label']}: {progress['done']:,} of {progress['total']:,})"
    if status["source"]:
        venue = f" ({FUTURES})" if status["venue"] == FUTURES else ""
        text += f", on {_SOURCES[status['source']]}{venue} at {status['market_time']}"
    return f"{text}. Dashboard: {url}"


def _money(amount: str, sign: str = "") -> str:
    return format(Decimal(amount), f"{sign},.2f")


def _totals(portfolio: Json) -> str:
    change = Decimal(portfolio["equity"]) / Decimal(portfolio["starting_cash"]) - 1
    equity = f"Equity {_money(portfolio['equity'])} {portfolio['currency']} ({change:+.2%})"
    drawdown = f"drawdown {portfolio['drawdown']:.2%}"
    counts = f"{portfolio['decisions']:,} decisions, {portfolio['fills']:,} fills"
    if not (margin := portfolio["margin"]):
        cash = f"cash {_money(portfolio['cash'])}, costs {_money(portfolio['costs'])}"
        return f"{equity}, {cash}, {drawdown}.\n{counts}."
    fees, slippage, funding = (_money(portfolio[key]) for key in ("fees", "slippage", "funding"))
    return (
        f"{equity}, free margin {_money(margin['free'])}, {drawdown}.\n{_leverage(margin)}\n"
        f"Fees {fees}, slippage {slippage}, funding paid {funding}.\n"
        f"{counts}, {margin['liquidations']} liquidation{'s' * (margin['liquidations'] != 1)}."
    )


def _leverage(margin: Json) -> str:
    text, distance = (
        "Leverage {leverage:.2f}, of at most {max_leverage:g}.".format(**margin),
        margin["liquidation_distance"],
    )
    return text if distance is None else f"{text} Liquidated if every price goes {distance:.1%} against it."


def _print_positions(positions: list[Json], *, on_margin: bool) -> None:
    rows = (
        [
            held["symbol"] + f" {held['side']}" * on_margin + " (dust)" * held["dust"],
            held["quantity"],
            held["price"],
            _money(held["value"]),
            f"{held['weight']:.1%}",
            _money(held["unrealised"], "+"),
            *([_money(held["funding"]), _price(held["liquidation_price"])] if on_margin else ()),
        ]
        for held in positions
    )
    header = ["Position", "Quantity", "Price", "Value", "Share", "Unrealised"]
    printing.print_table("", header + ["Funding paid", "Liquidation price"] * on_margin, rows)


def _price(price: str | None) -> str:
    return format(Decimal(f"{Decimal(price):.6g}"), "f") if price else "none"


def _print_orders(orders: list[Json], entry: str) -> None:
    rows = (
        [
            order["symbol"],
            order["kind"] + (f" {order['trail']:.1%}" if order["trail"] else ""),
            order["side"],
            order["quantity"],
            order["price"] or "-",
            f"once the {entry} fills" if order["awaits_entry"] else "now",
        ]
        for order in orders
    )
    printing.print_table("", ["Open order", "Kind", "Side", "Quantity", "Price", "In force"], rows)


def _forgotten(attributes: list[str]) -> str:
    names = ", ".join(f"self.{name}" for name in attributes)
    return f"A restart will forget {names}. Only plain data is kept: numbers, text, lists and dicts."


def _print_standings(standings: list[Json]) -> None:
    columns = _MARGIN_COLUMNS if standings[0]["margin"] else _SPOT_COLUMNS
    rows = (
        [
            each["portfolio"],
            _strategy(each),
            *(cell.format(**each) for cell in columns.values()),
            _state(each),
        ]
        for each in standings
    )
    printing.print_table("", ["Portfolio", "Strategy", *columns, "State"], rows)


def _state(standing: Json) -> str:
    return "wiped out" if _is_wiped_out(standing) else "paused" if standing["paused"] else standing["state"]


def _strategy(standing: Json) -> str:
    return "{strategy} ({speaker})".format(**standing) if standing["speaker"] else str(standing["strategy"])


def _print_ranking(standings: list[Json], since: str | None) -> None:
    """Where the starts differ, only the time that they share is ranked."""
    led = [each for each in standings if each["lead"]]
    led.sort(
        key=lambda each: (
            (each["shared"]["rank"], -each["shared"]["lead"]) if each["shared"] else (math.inf, 0)
        )
    )
    header = ["Portfolio", "That holding", "Lead, points", "Interval", "Verdict"]
    rows = [
        [each["portfolio"] + _up_to_halt(each), f"{each['constant_return']:+.2%}", *_lead_cells(each["lead"])]
        for each in led
    ]
    title = "Against a constant holding of the same size"
    if any(each["started_at"] != since for each in led):
        shared_header = ["Portfolio", "Rank", "Net return", "That holding", "Lead, points"]
        printing.print_table(
            f"Ranked on the shared time, since {since}", shared_header, map(_shared_cells, led)
        )
        title, header = f"{title}, each since its own start", [*header, "Since"]
        rows = [[*row, each["started_at"]] for row, each in zip(rows, led, strict=True)]
    if rows:
        printing.print_table(title, header, rows)


def _shared_cells(standing: Json) -> list[str]:
    name = standing["portfolio"] + _up_to_halt(standing)
    if not (shared := standing["shared"]):
        return [name, "none", "-", "-", "-"]
    returns = (f"{shared[key]:+.2%}" for key in ("net_return", "constant_return"))
    return [name, str(shared["rank"]), *returns, f"{100 * shared['lead']:+.2f}"]


def _up_to_halt(standing: Json) -> str:
    return f", up to its halt on {standing['halted_at'][:10]}" if standing["halted_at"] else ""


def _lead_cells(lead: Json) -> list[str]:
    interval = "none yet" if lead["low"] is None else f"{100 * lead['low']:+.2f} to {100 * lead['high']:+.2f}"
    return [f"{100 * lead['value']:+.2f}", interval, lead["conclusion"]]


def _print_skill(board: Json) -> None:
    from remem.contracts.trial import EntrantSkill
    from remem.scoring import wording  # it loads NumPy, which the other controls can do without

    if skills := [*map(EntrantSkill.model_validate, board["items"])]:
        printing.print_table("Forecast skill", wording.SKILL_HEADER, map(wording.skill_cells, skills))
    lines = f"{board['headline']}. {board['findings']}", board["whether_it_pays"], board["simulated"]
    printing.console().print(*filter(None, lines), sep="\n", soft_wrap=True)
