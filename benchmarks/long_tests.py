"""The long tests of docs/results.md: real coins from 2022, with default settings and each part taken out.

Run: python -m benchmarks.long_tests FOLDER [four] [twelve] [top20] [--chart docs/long-test.svg]
FOLDER holds history_1h, history_1d and universe_1d.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.line_chart import line_chart
from remem.files import read_candles
from remem.market.slow import SLOW_COLUMN
from remem.policy.slow.network import slow_inputs
from remem.scoring.leads import deflated_lead, lead_over
from remem.scoring.statistics import correlation, sharpe
from remem.settings import Settings
from remem.times import DAY, iso, parse_time
from remem_lab.backtest.backtesting import Backtest

START = parse_time("2022-01-01")
FOUR = ("BTCUSDT", "ETHUSDT", "BNBUSDT", "SOLUSDT")
CONFIGURATIONS = 50
"""Those known to have been tried, with an allowance for some that were not recorded."""
VARIANTS = {
    "hybrid": {},
    "without slow memory": {"slow_memory": False},
    "without the debate": {"debate": False},
    "without the network": {"network": False},
    "hybrid, cautious": {"risk.target_volatility": "cautious"},
    "hybrid, bold": {"risk.target_volatility": "bold"},
}


def basket(name, folder):
    """Its candles, and its backtest."""
    plan = Backtest(Settings(), start=START).changed({"embedding.provider": "hashing"})
    if name == "four":
        return read_candles([folder / f"history_1h/{symbol}-1h.csv.gz" for symbol in FOUR]), plan
    if name == "twelve":
        return [c for c in read_candles([folder / "history_1d"]) if c.symbol != "PEPEUSDT"], plan
    return read_candles([folder / "universe_1d"]), plan.changed({"market.universe": 20})


def lead(own, other):
    return "{:+.2f} ({:+.2f} to {:+.2f})".format(*lead_over(own, other).in_sharpe)


def print_table(header, rows):
    print()
    for cells in (header, ["---", *["--:"] * (len(header) - 1)], *rows):
        print("|", " | ".join(cells), "|")


def print_figures(results):
    hybrid = results["hybrid"].curves
    curves = {name: (each.curve, each.curves.constant) for name, each in results.items()}
    curves |= {"constant": (hybrid.constant, None), "hold": (hybrid.hold, None)}
    formats = {
        "net_return": "+.0%",
        "max_drawdown": ".1%",
        "mean_exposure": ".0%",
        "costs_a_month": ".2%",
        "sharpe": ".2f",
    }
    rows = [
        [
            name,
            *(format(own.figures()[key], style) for key, style in formats.items()),
            lead(own, constant) if constant else "",
            "" if name == "hybrid" else lead(hybrid.own, own),
        ]
        for name, (own, constant) in curves.items()
    ]
    header = [
        "Net",
        "Drawdown",
        "Exposure",
        "Costs a month",
        "Sharpe",
        "Lead over its constant",
        "The hybrid's lead",
    ]
    print_table(["", *header], rows)


def year_cell(returns):
    return f"{np.prod(1 + returns) - 1:+.0%}, {sharpe(returns, 365):.2f}" if len(returns) else "halted"


def print_years(times, curves):
    days = np.unique((times - 1) // DAY)
    years = days.astype("datetime64[D]").astype("datetime64[Y]")
    rows = []
    for year in np.unique(years):
        returns = [curve.daily_returns[years == year] for curve in curves.values()]
        rows.append([str(year), *(year_cell(each[~np.isnan(each)]) for each in returns)])
    print_table(["Net, Sharpe", *curves], rows)


def print_forecasts(data):
    """How each part's view of a traded coin correlates with its next week."""
    views = []
    for column, symbol in enumerate(data.grid.symbols):
        frame = data.slow_frame(symbol)
        outcomes, _ = frame.outcomes()
        times = frame.known_at[outcomes.index]
        tested = (times > START) & data.listings.traded[data.grid.times.searchsorted(times), column]
        days = outcomes.index[tested]
        states, recall = frame.states[days], data.slow_recall(symbol, days)
        tilts = data.policy().slow.tilts(times[tested], slow_inputs(states, recall))
        views.append(
            [states[:, SLOW_COLUMN["trend"]], recall[:, 0], tilts, outcomes.return_z[tested].clip(-4, 4)]
        )
    *parts, outcome = np.concatenate(views, axis=1)
    named = zip(("the rule", "recall", "the network's change"), parts, strict=True)
    print(
        "Correlation with the next week:",
        ", ".join(f"{name} {correlation(each, outcome):.3f}" for name, each in named),
    )


def run(name, folder, chart):
    market, plan = basket(name, folder)
    data = plan.prepare(market)
    results = {label: plan.changed(values).run_on(data) for label, values in VARIANTS.items()}
    results["slow_trend"] = replace(plan, strategy="slow_trend").run_on(data)
    hybrid, hold, constant = results["hybrid"].curves
    print(f"\n{name}, to {iso(hybrid.times[-1])}")
    print_figures(results)
    curves = {"hybrid": hybrid, "slow_trend": results["slow_trend"].curve, "constant": constant, "hold": hold}
    print_years(data.grid.times, curves)
    print(
        f"\nDeflated Sharpe over constant: {deflated_lead(hybrid, constant, 1):.2f} for one configuration,",
        end=" ",
    )
    print(f"{deflated_lead(hybrid, constant, CONFIGURATIONS):.2f} for {CONFIGURATIONS}")
    print(
        f"Trust in the fast tilt: {data.policy().trust}. Next-bar accuracy: "
        f"{results['hybrid'].summary['bar_accuracy']:.1%}"
    )
    print("Halted:", [label for label, each in results.items() if each.run.halted])
    print_forecasts(data)
    if chart and name == "four":
        chart.write_text(line_chart("BTC, ETH, BNB and SOL: return after costs, out of sample", curves))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("baskets", nargs="*", default=["four", "twelve", "top20"])
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    for name in arguments.baskets:
        run(name, arguments.folder, arguments.chart)


if __name__ == "__main__":
    main()
