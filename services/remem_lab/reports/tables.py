"""The tables of a report, as text cells. The terminal and the page show the same ones."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from remem_lab.reports.llm import llm_sentences


class ReportTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    text: bool = False
    """Whether its cells are words, which are set flush left and may wrap."""

    def with_column(self, name: str, cells: Sequence[str | None]) -> "ReportTable":
        """Add it only if any of its cells has something."""
        if not any(cells):
            return self
        rows = [[*row, cell or "-"] for row, cell in zip(self.rows, cells, strict=True)]
        return self._replace(header=[*self.header, name], rows=rows)

    def shortened(self, most_rows: int) -> "ReportTable":
        """Replace the rows past the limit by one that counts them."""
        if (more := len(self.rows) - most_rows) <= 0:
            return self
        note = [f"{more:,} more: see --json", *[""] * (len(self.header) - 1)]
        return self._replace(rows=[*self.rows[:most_rows], note])


_COLUMNS = {
    "gross_return": ("Gross return", "+.2%"),
    "costs": ("Costs", ".2%"),
    "fees": ("Fees", ".2%"),
    "slippage": ("Slippage", "z.2%"),
    "funding": ("Funding paid", "z.2%"),
    "net_return": ("Net return", "+.2%"),
    "max_drawdown": ("Max drawdown", ".2%"),
    "sharpe": ("Sharpe", "z.2f"),
    "sortino": ("Sortino", "z.2f"),
    "calmar": ("Calmar", "z.2f"),
    "mean_exposure": ("Mean exposure", "z.1%"),
    "mean_gross_exposure": ("Gross exposure", ".1%"),
    "liquidations": ("Liquidations", ",g"),
    "turnover": ("Turnover", ".2f"),
    "fills": ("Fills", ","),
    "directional_accuracy": ("Directional accuracy", ".0%"),
}
_OF_TRIPS = {
    "round_trips": ("Closed", ","),
    "win_rate": ("Win rate", ".0%"),
    "profit_factor": ("Profit factor", ".2f"),
    "mean_trip_return": ("Mean return", "+.2%"),
    "best_trip_return": ("Best return", "+.2%"),
    "worst_trip_return": ("Worst return", "+.2%"),
    "mean_trip_hours": ("Mean duration", ""),
    "open_trips": ("Still open, and not in the above", ","),
    "open_trips_return": ("Their result, of starting equity", "+.2%"),
}
_OTHERS = {
    "price_change": ("Price change", "+.2%"),
    "constant_return": ("Constant", "+.2%"),
    "hold_return": ("Holding", "+.2%"),
    "costs_a_month": ("Costs a month", ".2%"),
    "halts": ("Halts", ","),
}
_ALL = _COLUMNS | _OF_TRIPS | _OTHERS
_MOST_IDLE_SYMBOLS = 10
_PARTS_OF_COSTS = ("fees", "slippage", "funding")


def is_margin(row: Mapping[str, Any]) -> bool:
    """Whether these are the figures of a result on perpetuals."""
    return "liquidations" in row


def headline(summary: Mapping[str, Any]) -> str:
    own, constant, held = (each["net_return"] for each in (summary, summary["constant"], summary["hold"]))
    who = summary["strategy"]
    if not summary["fills"]:
        return (
            f"{who} never traded, so this backtest says nothing of it. Holding everything made {held:+.2%}."
        )
    if halt := summary.get("halted"):
        who += f" halted on {halt['time'][:10]}, and traded no more. {halt['reason']} Up to then it"
    exposure, size = f"{summary['mean_exposure']:z.0%}", "size"
    if summary.get("has_shorted"):
        exposure, size = f"{exposure} net and {summary['mean_gross_exposure']:.0%} gross", "net exposure"
    return (
        f"{who} made {own:+.2%} after costs, at a mean exposure of {exposure}. "
        f"A constant holding of that {size} made {constant:+.2%}, and holding everything {held:+.2%}."
    )


def scope(summary: Mapping[str, Any]) -> str:
    broker, model = summary["assumptions"], summary["model"]
    text = (
        f"{symbols_of(summary)}: {summary['bars']:,} bars of {summary['interval']}, from "
        f"{summary['from']} to {summary['to']}. Market orders fill at the next open, "
        f"with a fee of {broker['fee_bps']} bp and slippage of {broker['slippage_bps']} bp."
    )
    if is_margin(summary):
        text += f" {venue_sentence(broker)}"
    if halt := summary.get("halted"):
        made = "exits" if is_margin(summary) else "sales"
        text += f" The figures end with the halt at {halt['time']}, and include the {made} that it made."
    if notes := summary.get("notes"):
        text += f" Memory was given {notes:,} note{'s' * (notes > 1)} from files."
    if llm := summary.get("llm"):
        text += f" {llm_sentences(llm)}"
    elif summary["strategy"] == "debate":
        text += " Fixed rules spoke for the characters. Add --llm for a language model."
    return f"{text} {model_sentence(model)}" if model else text


def venue_sentence(assumptions: Mapping[str, Any]) -> str:
    return (
        f"These are perpetuals, on cross margin with leverage of up to {assumptions['max_leverage']:g}. "
        "Costs include funding."
    )


def symbols_of(summary: Mapping[str, Any], most: int = 12) -> str:
    symbols = summary.get("symbols") or list(summary["by_symbol"])
    return ", ".join(symbols) if len(symbols) <= most else f"{len(symbols)} symbols"


def ratio_cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def duration_cell(hours: float) -> str:
    if hours < 2:
        return f"{hours * 60:.0f} min"
    return f"{hours:.1f} h" if hours < 48 else f"{hours / 24:,.1f} days"


def lead_cell(row: Mapping[str, Any] | None) -> str:
    return "-" if row is None else "{:+.2f} ({:+.2f} to {:+.2f})".format(row["lead"], *row["lead_interval"])


def model_sentence(model: Mapping[str, Any]) -> str:
    if model.get("kind") == "rl":
        return (
            f"Agent {model['name']} was trained from {model['from']} to {model['to']}, for "
            f"{model['updates'][-1]['steps']:,} steps over {model['bars']:,} bars, "
            f"at a fee of {model['fee_bps']} bp."
        )
    checks = model["validation"]
    view = (
        f"Its view on direction passed validation, and is trusted {model['trust']:.0%}"
        if model["trust"]
        else "Its view on direction did not pass validation, so it only sizes positions by risk"
    )
    return (
        f"Model {model['name']} was trained from {model['from']} to {model['to']}. {view} "
        f"(t = {checks['gross_t']:.1f} before costs, {checks['net_t']:.1f} after). "
        "It forecast volatility with "
        f"R² {checks['volatility_r2']:.2f}, "
        f"against {checks['trailing_volatility_r2']:.2f} for the trailing day.{_slow_sentence(model['slow'])}"
    )


def _slow_sentence(fits: Sequence[Mapping[str, Any]]) -> str:
    if not (trained := [fit for fit in fits if fit["features"]]):
        return ""
    last, times = trained[-1], "once," if len(trained) == 1 else f"{len(trained)} times, last"
    coins = f"{len(last['symbols'])} coin{'s' * (len(last['symbols']) > 1)}"
    return (
        f" Its slow network was fitted {times} on {last['days']:,} days of {coins} up to {last['cut'][:10]}."
    )


def backtest_figures(summary: Mapping[str, Any]) -> list[ReportTable]:
    columns = summary, summary["constant"], summary["hold"]
    rows = [
        [_label(key, summary), *(_cell(each, key) for each in columns)] for key in _COLUMNS if key in summary
    ]
    if summary["bar_accuracy"] is not None:
        rows.append(["Next-bar accuracy", f"{summary['bar_accuracy']:.1%}", "-", "-"])
    result = ReportTable("Result", ["", summary["strategy"], "constant", "holding"], rows)
    if "round_trips" not in summary:
        return [result]
    trips = [[label, _cell(summary, key)] for key, (label, _) in _OF_TRIPS.items()]
    return [result, ReportTable("Round trips", ["", summary["strategy"]], trips)]


def backtest_parts(summary: Mapping[str, Any]) -> list[ReportTable]:
    return [
        *_trip_tables(summary),
        _by_symbol(summary),
        by_name(
            "By month",
            summary["by_month"],
            "net_return",
            "costs",
            "mean_exposure",
            "constant_return",
            "hold_return",
        ),
    ]


def _by_symbol(summary: Mapping[str, Any]) -> ReportTable:
    """Among many symbols, those that were never traded are only counted."""
    rows, title = summary["by_symbol"], "By symbol"
    traded = {symbol: row for symbol, row in rows.items() if row["fills"]}
    if (idle := len(rows) - len(traded)) > _MOST_IDLE_SYMBOLS:
        rows, title = traded, f"By symbol, without the {idle:,} that were never traded"
    keys = (
        "net_return",
        "costs",
        *["funding"] * is_margin(summary),
        "mean_exposure",
        "fills",
        "price_change",
    )
    return by_name(title, rows, *keys)


def _trip_tables(summary: Mapping[str, Any]) -> Iterator[ReportTable]:
    keys = ("round_trips", "win_rate", "mean_trip_return", "mean_trip_hours", "net_return")
    if summary.get("has_shorted"):
        yield by_name("Closed, by side", summary["by_side"], *keys, "funding")
    if reasons := summary.get("by_exit_reason"):
        yield by_name("By exit reason", reasons, *keys)


def margin_tables(rows: Mapping[str, Mapping[str, Any]]) -> Iterator[ReportTable]:
    """For those results that are on perpetuals, if any is."""
    if on_margin := {name: row for name, row in rows.items() if is_margin(row)}:
        keys = (*_PARTS_OF_COSTS, "mean_gross_exposure", "liquidations")
        yield by_name(
            "Costs and leverage",
            {name: {key: row[key] for key in keys} for name, row in on_margin.items()},
            *keys,
        )


def by_name(title: str, rows: Mapping[str, Mapping[str, Any]], *keys: str) -> ReportTable:
    """With a column for the number of halts, if there were any."""
    if any(row.get("halts") for row in rows.values()):
        keys = (*keys, "halts")
    cells = [[name, *(_cell(row, key) for key in keys)] for name, row in rows.items()]
    return ReportTable(title, ["", *(_ALL[key][0] for key in keys)], cells)


def with_halts(table: ReportTable, results: Iterable[Mapping[str, Any]]) -> ReportTable:
    """With a column for the date on which each row's result halted, if any did."""
    halts = (result.get("halted") for result in results)
    return table.with_column("Halted", [halt and halt["time"][:10] for halt in halts])


def _label(key: str, summary: Mapping[str, Any]) -> str:
    if key in _PARTS_OF_COSTS:
        return f"of which {key}"
    return "Net exposure" if key == "mean_exposure" and is_margin(summary) else _ALL[key][0]


def _cell(row: Mapping[str, Any], key: str) -> str:
    if row[key] is None:
        return "-"
    return duration_cell(row[key]) if key == "mean_trip_hours" else format(row[key], _ALL[key][1])
