"""Books as a user sees them."""

from decimal import Decimal

from remem.contracts.executor import Position, Standing
from remem.contracts.feed import MarketInfo
from remem.money import ZERO, to_decimal
from remem.portfolio.broker import Broker
from remem.portfolio.risk import stop_price
from remem.portfolio.state import PortfolioState
from remem.settings import Settings


def rounded(amount: float | Decimal) -> Decimal:
    """To ten significant digits: for derived figures, never for balances."""
    return Decimal(f"{amount:.10g}")


def equity_of(book: PortfolioState) -> Decimal:
    return book.cash + sum((each.quantity * to_decimal(each.price) for each in book.holdings.values()), ZERO)


def positions_of(book: PortfolioState, market: MarketInfo, settings: Settings) -> list[Position]:
    broker = Broker(book, market.instruments, settings.broker)
    equity = equity_of(book)
    positions = []
    for symbol, holding in book.holdings.items():
        if holding.quantity:
            price, dust = to_decimal(holding.price), broker.is_dust(symbol)
            value, stop = holding.quantity * price, stop_price(holding, settings.risk)
            positions.append(
                Position(
                    symbol=symbol,
                    quantity=holding.quantity,
                    price=price,
                    value=value,
                    weight=round(float(value / equity), 6),
                    average_cost=rounded(holding.average_cost),
                    unrealised=value - holding.basis,
                    stop=rounded(stop) if stop and not dust else None,
                    dust=dust,
                )
            )
    return positions


def standing_of(portfolio: str, book: PortfolioState) -> Standing:
    equity = equity_of(book)
    return Standing(
        portfolio=portfolio,
        equity=equity,
        net_return=float(equity / book.starting_cash - 1),
        costs=float(book.costs / book.starting_cash),
        max_drawdown=book.max_drawdown,
        mean_exposure=book.exposure_sum / max(book.steps, 1),
        fills=book.fills,
    )
