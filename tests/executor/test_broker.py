from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from remem.contracts.feed import Instrument, Quote
from remem.money import plain
from remem.portfolio.spot_broker import SpotBroker
from remem.portfolio.state import Holding, PortfolioState
from remem.settings.trading import BrokerSettings
from tests.support.portfolios import BTC

PEPE = Instrument(symbol="PEPEUSDT", base="PEPE", quote="USDT", tick="0.00000001", step=1, min_notional=1)
CASH = Decimal(10_000)
FRICTIONLESS = {"slippage_bps": 0, "spread_ticks": 0}


def broker_for(rules, price, **settings):
    state = PortfolioState.opened("USDT", CASH)
    state.holdings[rules.symbol] = Holding(price=price)
    broker = SpotBroker(state, BrokerSettings(**settings))
    broker.follow({rules.symbol: rules})
    return broker, state


def at_open(broker, order, price, time):
    return broker.fill_at_market(order, price, time, "open")


def test_a_tiny_price_keeps_its_digits_and_pays_its_spread():
    broker, _ = broker_for(PEPE, 0.0000088, slippage_bps=0)
    fill = at_open(broker, broker.open("PEPEUSDT", "BUY", 100 / Decimal("0.0000088"), 0, CASH), 0.0000088, 0)
    assert fill.quantity == 11363636
    assert (plain(fill.reference_price), plain(fill.price)) == ("0.0000088", "0.00000881")


def test_a_sale_leaves_no_unsellable_rest():
    broker, state = broker_for(BTC, 60_000.0, fee_asset="quote", **FRICTIONLESS)
    at_open(broker, broker.open("BTCUSDT", "BUY", Decimal("0.0002"), 0, CASH), 60_000.0, 0)
    assert at_open(broker, broker.reduce("BTCUSDT", Decimal("0.00015"), 1), 60_000.0, 1).quantity == Decimal(
        "0.0002"
    )
    assert state.holdings["BTCUSDT"].quantity == 0


def test_a_fee_in_the_coin_received():
    broker, state = broker_for(BTC, 100_000.0, **FRICTIONLESS)
    at_open(broker, broker.open("BTCUSDT", "BUY", Decimal("0.01"), 0, CASH), 100_000.0, 0)
    sale = at_open(broker, broker.reduce("BTCUSDT", Decimal("0.01"), 1), 100_000.0, 1)
    assert (sale.quantity, sale.quantity * sale.price - sale.fee) == (Decimal("0.00999"), Decimal("998.001"))
    assert sale.realised == state.cash - 10_000 == Decimal("-1.999")


def test_a_quote_fills_a_buy_at_the_ask_and_a_sale_at_the_bid():
    broker, _ = broker_for(BTC, 100.0)
    quote = Quote(bid=99, ask=101, time=0)
    assert broker.fill_at_quote(broker.open("BTCUSDT", "BUY", Decimal(1), 0, CASH), quote, 0).price == 101
    assert broker.fill_at_quote(broker.reduce("BTCUSDT", Decimal(1), 0), quote, 0).price == 99


@given(
    st.lists(
        st.tuples(st.booleans(), st.decimals("0.00001", 3, places=6), st.integers(5_000, 90_000)), max_size=30
    ),
    st.sampled_from(["received", "quote"]),
)
def test_balances_always_equal_their_entries_and_never_go_negative(orders, fee_asset):
    broker, state = broker_for(BTC, 40_000.0, fee_asset=fee_asset)
    totals = {"USDT": Decimal(10_000), "BTC": Decimal(0)}
    for buying, quantity, next_open in orders:
        order = (
            broker.open("BTCUSDT", "BUY", quantity, 0, state.cash)
            if buying
            else broker.reduce("BTCUSDT", quantity, 0)
        )
        if fill := order and at_open(broker, order, float(next_open), 0):
            assert fill.quantity % BTC.step == fill.price % BTC.tick == 0
            for entry in fill.entries:
                totals[entry.asset] += entry.amount
    assert totals == {"USDT": state.cash, "BTC": state.holdings["BTCUSDT"].quantity}
    assert min(totals.values()) >= 0
