"""`remem new`: write a file to start from."""

import re
import sys
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from remem.errors import UserError

_NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
_LONGEST_NAME = 32

_STRATEGY = Template('''\
"""Hold each coin while its price is above its recent average.

remem backtest --data sample --strategy $name.py --set days=10
"""

from remem.strategies import Market, Portfolio, Strategy

DAY = 24 * 60 * 60 * 1000  # times are in milliseconds


class $title(Strategy):
    every = "1d"  # asked on the first bar, then at each UTC midnight. Leave it out for every bar
    days: int = 20  # a field with a type is a parameter, which --set can change

    def targets(self, market: Market, portfolio: Portfolio) -> dict[str, float]:
        """The fraction of equity to hold in each coin. A coin that is left out is sold."""
        weights = {}
        for symbol in market.symbols:
            bars = market.bars(symbol)  # closed bars as numpy arrays, oldest first
            closes = bars.close[bars.open_time >= market.time - self.days * DAY]
            if len(closes) > 1 and closes[-1] > closes.mean():
                # A coin that is held keeps its present weight, which costs no fee.
                weights[symbol] = portfolio.weights[symbol] or 1 / len(market.symbols)
        total = max(sum(weights.values()), 1)  # they may add up to 1 at most
        return {symbol: weight / total for symbol, weight in weights.items()}
''')

_NEXT_STEPS = Template("""\
Wrote $name.py. Edit it, and test it on candles:
  remem data sample --out sample
  remem backtest --data sample --strategy $name.py
To see it trade in `remem demo`, add these lines to remem.toml:
  [portfolios.$name]
  strategy = "$name.py\"""")


def register(app: typer.Typer) -> None:
    new = typer.Typer(help="Write a file to start from.", no_args_is_help=True)
    new.command()(strategy)
    app.add_typer(new, name="new", rich_help_panel="Research")


def strategy(
    name: Annotated[str, typer.Argument(help="Of the file and of its portfolio, such as my_trend.")],
) -> None:
    """Write NAME.py in this folder: a short strategy that runs as it is."""
    name = name.removesuffix(".py")
    _check(name)
    title = name.title().replace("_", "")
    try:
        with Path(f"{name}.py").open("x") as file:
            file.write(_STRATEGY.substitute(name=name, title=title))
    except FileExistsError:
        raise UserError(f"{name}.py exists already. Choose another name, or delete that file.") from None
    except OSError as error:
        raise UserError(f"Cannot write {name}.py in this folder: {error.strerror}.") from None
    typer.echo(_NEXT_STEPS.substitute(name=name))


def _check(name: str) -> None:
    from remem.settings.portfolios import DEFAULT_PORTFOLIOS
    from remem.strategies.catalog import BUILT_IN

    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise UserError(
            f"{name!r} cannot name a strategy. Use up to {_LONGEST_NAME} lower-case letters, digits and "
            "single underscores, and begin with a letter, as in my_trend."
        )
    if name in BUILT_IN or name in DEFAULT_PORTFOLIOS:
        raise UserError(f"{name} is a built-in strategy or portfolio. Try my_{name}.")
    # Such a file would hide a module from scripts beside it, or its class a name that it needs.
    if name in (
        *sys.stdlib_module_names,
        "remem",
        "strategy",
        "market",
        "portfolio",
        "true",
        "false",
        "none",
    ):
        raise UserError(f"Python or ReMem Trader already uses the name {name}. Try my_{name}.")
