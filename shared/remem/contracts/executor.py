"""What the executor publishes and answers."""

from typing import Any, Literal, Protocol

from remem.contracts.answers import ForecastReceipt, Overruled, PostedTarget, TargetsReceipt, TargetsRequest
from remem.contracts.common import FiveAction, Message, Page, Publisher
from remem.contracts.trial import StrategyForecast
from remem.money import ZERO, Money

TRADES = "trades"
MAIN = "main"
EARLIER = "@"
"""The standings that a portfolio had before its present one are NAME@1, NAME@2 and so on."""

Side = Literal["BUY", "SELL"]
Action = Literal["BUY", "SELL", "HOLD"]
TradingState = Literal["active", "reducing", "halted"]
Command = Literal["pause", "resume", "flatten", "clear-halt", "close"]
PricedBy = Literal["quote", "open", "last", "limit", "stop", "take_profit", "liquidation"]
"""The bid or ask, the next bar's open, the last price of a symbol that has no bars, a resting order, or the
price at which the margin ran out."""
PositionSide = Literal["long", "short"]
FillEffect = Literal["open", "add", "reduce", "close", "flip"]
PaymentKind = Literal["funding", "insurance"]
"""Insurance is what the exchange makes good where an account would be left owing."""
OrderKind = Literal["market", "limit", "stop", "trail", "take_profit", "stop_loss"]
"""`stop_loss` is the stop of [risk]. The four before it are those of a `Target`."""
OrderStatus = Literal["pending", "filled", "expired", "cancelled"]
EventKind = Literal["halt", "reducing", "control", "checkpoint", "gap", "day", "strategy", "liquidation"]


class Fill(Message):
    id: int
    decision_id: int | None
    """None for the oldest fills of portfolios other than `main`, whose decisions were not kept."""
    portfolio: str
    symbol: str
    side: Side
    time: int
    """For a fill within a bar: when that bar opened."""
    decided_at: int
    """For a stop or a take-profit: the last close at which it was still resting."""
    quantity: Money
    price: Money
    reference_price: Money
    """The price before spread and slippage: the quote's middle, the bar's open or the order's own."""
    fee: Money
    fee_asset: str
    cost: Money
    """Fee, spread and slippage together, in the quote asset."""
    realised: Money
    """What it made over the average cost of what it closed, fees included and funding not."""
    priced_by: PricedBy
    effect: FillEffect | None = None
    """What it did to its position: a sale that opens one is a short sale. None on spot."""


class Payment(Message):
    """Cash that came or went without a fill."""

    id: int
    portfolio: str
    kind: PaymentKind
    time: int
    amount: Money
    """Negative if the portfolio paid."""
    symbol: str
    quantity: Money
    mark: Money
    rate: Money
    """For funding: the position then, which is negative for a short, the mark price, and the rate."""


class RoundTrip(Message):
    """A position from flat to flat. Returns are fractions."""

    symbol: str
    side: PositionSide
    opened: int
    closed: int
    """The times of its first and its last fill."""
    entry_price: float
    exit_price: float
    """The average prices at which it was opened and closed, before fees."""
    net_return: float
    """`profit`, over all that a long cost, or that a short was sold for."""
    exit_reason: str
    """"strategy", the kind of order that ended it, or the limit or the command that did."""
    quantity: float
    """All that was opened."""
    profit: float
    """After costs and funding, in the quote asset."""
    best_return: float | None
    worst_return: float | None
    """At its best and its worst price on the way, against `entry_price`. None if they were not recorded."""
    fills: int
    funding: float = 0.0
    """Paid, less received."""


class PortfolioRoundTrip(RoundTrip):
    id: int
    portfolio: str


class OpenOrder(Message):
    symbol: str
    kind: OrderKind
    side: Side
    price: Money | None
    """None for a market order, and for a stop that is measured from an entry which has not filled."""
    quantity: Money
    trail: float | None = None
    awaits_entry: bool = False
    """An exit that takes effect once the order that opens its position has filled."""


class Forecast(Message):
    """What the policy made of its inputs."""

    probabilities: list[float]
    """Of the exposure levels 0, 25, 50, 75 and 100 percent."""
    edge_bps: float
    """The return it expects over the horizon."""
    annual_vol: float
    prior: float
    """The holding that this risk forecast calls for."""


class Gate(Message):
    """The cost gate's arithmetic. Exposures are fractions of the symbol's share of equity."""

    exposure: float
    prior: float
    say: float
    """What a language model's verdict added."""
    trust: float
    level: float | None
    """The actor's level that has passed the gate and is being held."""
    target: float
    band: float
    gain_bps: float
    hurdle_bps: float
    lean: float = 0.0
    """What the forecast trial's network added or took away, since its record pays for its trades."""


class SlowView(Message):
    """The day that the base holding was set on."""

    day: int
    """When its bar closed."""
    state: dict[str, float]
    recall: dict[str, float] = {}
    """What followed the remembered days that are most like it, over a week."""
    memory_ids: list[int] = []
    """The nearest few of those days, from different weeks."""


class RiskCheck(Message):
    name: str
    passed: bool
    detail: str


class DecisionSummary(Message):
    id: int
    symbol: str
    time: int
    """When the bar closed."""
    action: Action
    move: FiveAction
    reason: str
    """A short code, such as "in_band" or "stop_loss"."""
    price: Money
    exposure: float
    """The position before the decision, as a fraction of the symbol's equal share of equity."""
    target: float
    missing: list[str] = []
    """Inputs that were masked: "memory", "slow_memory", "strategy", "embedding"."""
    debate_id: int | None = None
    portfolio: str
    weight: float
    """The same position, as a fraction of all equity."""
    target_weight: float
    order_status: OrderStatus | None = None
    """What became of its order. Only a filled one is a trade. None for a hold."""


class Decision(DecisionSummary):
    why: str
    strategy: str = "hybrid"
    share: float = 1.0
    """The symbol's equal share of equity, which is the unit of `exposure`, `target` and `gate`."""
    wanted_weight: float | None = None
    """What the strategy asked for, before the limits."""
    override: str | None = None
    """The reason, where a limit or a command called for a sale whatever the strategy and the band said."""
    planned_weight: float = 0.0
    """The position that was worth trading to, given the band."""
    ordered_weight: float = 0.0
    """The position that its order leads to, before fees. Without an order it is `weight`."""
    order_quantity: Money | None = None
    in_full: bool = False
    """Its order traded a changed target all the way."""
    note: str = ""
    """The reason that the strategy gave."""
    numbers: dict[str, float] = {}
    """The numbers that it attached."""
    stop_price: float | None = None
    """The price of the stop or the take-profit that made this sale."""
    limit_price: float | None = None
    """That of its order, if that is a limit order."""
    state: dict[str, float] = {}
    boundary: int | None = None
    memory_ids: list[int] = []
    recall: dict[str, float] = {}
    checkpoint: str | None = None
    forecast: Forecast | None = None
    without: dict[str, Forecast] = {}
    """The forecast again with one stream masked: "state", "memory" or "strategy"."""
    slow: SlowView | None = None
    parts: dict[str, float] = {}
    """What `target` is the sum of, in order. After a forced exit: what the strategy wanted.

    First "rule", "network", "memory", "verdict" and "risk_forecast"; or "prior" for a hybrid without a slow
    side; or "strategy" for any other. Then "llm", "tilt", "panel" and "limits", where they apply.
    """
    gate: Gate | None = None
    checks: list[RiskCheck] = []
    fill: Fill | None = None

    @property
    def sells_all(self) -> bool:
        """Whether an override took the target to zero."""
        return self.override not in (None, "over_limit")

    @property
    def decimals(self) -> int:
        """How many a percentage of equity is shown with. Many symbols make each position small."""
        return 2 if self.share >= 0.05 else 3

    def as_shown(self, weight: float) -> int:
        """A weight in units of its last shown digit, so that sums and comparisons hold as they are read."""
        return round(weight * 10.0 ** (self.decimals + 2))


class Position(Message):
    symbol: str
    side: PositionSide = "long"
    quantity: Money
    price: Money
    value: Money
    weight: float
    """The quantity, the value and the weight of a short are negative."""
    average_cost: Money
    unrealised: Money
    stop: Money | None
    """The nearest of its stops."""
    dust: bool
    """Too small to sell. It counts in equity and blocks nothing."""
    opened: int | None = None
    funding: Money = ZERO
    """Paid since it was opened, less received."""
    liquidation_price: Money | None = None
    """If no other price moves. None where there is no such price."""


class MarginStatus(Message):
    """A margin account now."""

    leverage: float
    """The sizes of all weights, long and short, added."""
    max_leverage: float
    free: Money
    """The equity that no position uses as margin."""
    maintenance: Money
    """The account is liquidated when its equity falls to this."""
    liquidation_distance: float | None
    """By what fraction every price must go against its position at once for that. None if none could."""
    liquidations: int


class PortfolioStatus(Message):
    name: str
    strategy: str
    params: dict[str, Any]
    time: int | None
    currency: str
    starting_cash: Money
    cash: Money
    """Equity less the positions' values. On margin, shorts raise it and borrowing makes it negative."""
    reserved: Money
    equity: Money
    peak_equity: Money
    drawdown: float
    """From `peak_equity`, as the halt measures it. Clearing a halt resets both."""
    record_equity: Money
    """The highest equity ever."""
    fees: Money
    slippage: Money = ZERO
    """With the spread."""
    funding: Money = ZERO
    """Paid, less received."""
    costs: Money
    """The three together."""
    margin: MarginStatus | None = None
    """None on spot."""
    positions: list[Position]
    state: TradingState
    state_reason: str
    paused: bool
    checkpoint: str | None
    trust: float
    decisions: int
    """Those stored: every one for `main`, and each change for the others."""
    fills: int
    paused_symbols: list[str] = []
    problem: str = ""
    """Why its strategy is not answering, if it is not."""
    speaker: str = ""
    """For `model` and `debate`: the model that runs it, or "rules"."""
    orders: list[OpenOrder] = []
    forgotten: list[str] = []
    """The attributes of its strategy that are no plain data, and so will not come back after a restart."""
    entered: bool = False
    """True if it was entered while the bot ran, and is not the settings file's."""
    ended_at: int | None = None
    """Its last bar, if it does not run: it is disabled or retired, or an earlier standing."""


class RecentFill(Message):
    symbol: str
    side: Side
    time: int
    quantity: float
    price: float
    priced_by: PricedBy
    effect: FillEffect | None = None


class Holdings(Message):
    """A portfolio as the model that runs it sees it."""

    time: int
    net_return: float
    drawdown: float
    weights: dict[str, float]
    entry_prices: dict[str, float]
    """Of the open positions, fees included."""
    equity: float = 1.0
    cash: float = 1.0
    orders: dict[str, PostedTarget] = {}
    unfilled: dict[str, float] = {}
    """The weights that it has asked for and does not have yet."""
    limits: dict[str, float] = {}
    """The keys of [risk] that bind it."""
    fills: list[RecentFill] = []
    """Oldest first."""
    overruled: dict[str, Overruled] = {}
    is_stopped: bool = False
    """Paused or halted."""
    margin: MarginStatus | None = None
    """None on spot."""
    funding: float = 0.0
    """Paid since the start, less received."""
    funding_rates: dict[str, float] = {}
    """Of each perpetual's last settlement before `time`."""


class Obeyed(PortfolioStatus):
    message: str
    """What the command did, and what it could not do."""


class MarginRecord(Message):
    """What a standing on margin adds. Costs are fractions of its starting equity."""

    fees: float
    slippage: float
    funding: float
    mean_leverage: float
    has_shorted: bool
    liquidations: int


class Standing(Message):
    """Returns, costs, drawdown and exposure are fractions of equity."""

    portfolio: str
    equity: Money
    net_return: float
    costs: float
    max_drawdown: float
    mean_exposure: float
    """Net: a short counts against the longs."""
    margin: MarginRecord | None = None
    fills: int
    strategy: str
    state: TradingState
    paused: bool
    started_at: int | None
    starting_equity: Money
    halted_at: int | None = None
    """When the halt in force began. The mean exposure, the yardstick and the lead are measured up to it."""
    speaker: str = ""
    ended_at: int | None = None
    """Its last bar, if it does not run: it is disabled or retired, or an earlier standing."""


class Performance(Message):
    standings: list[Standing]
    times: list[int]
    equity: dict[str, list[float]]
    """Until a standing starts, its equity is its starting cash. After its end it stays as it was."""
    tried: int = 0
    """How many standings there have ever been, ended ones included."""


class SinceAStart(Message):
    """A running portfolio from the bar on which another standing began. Exposures are fractions of equity."""

    equity: float
    exposure: float
    """Both as they were on that bar."""
    mean_exposure: float
    """Of the bars after it, up to the halt if one is in force."""


class Event(Message):
    """Something that a user should be able to find later: a halt, a command, bars left undecided."""

    id: int
    time: int
    kind: EventKind
    text: str
    portfolio: str


class PositionLeft(Message):
    quantity: Money
    weight: float


class Activity(Message):
    """What one batch or command did to one portfolio."""

    decisions: list[DecisionSummary] = []
    fills: list[Fill] = []
    payments: list[Payment] = []
    events: list[Event] = []
    positions: dict[str, PositionLeft] = {}
    """Of the symbols that had a fill."""


class Trades(Message):
    """One message in the executor's outbox."""

    activities: dict[str, Activity]
    """By portfolio, for those that had any."""
    forecasts: list[StrategyForecast] = []

    def of(self, portfolio: str) -> Activity:
        return self.activities.get(portfolio) or Activity()


class Evidence(Message):
    """The ids of what some fills' decisions rested on."""

    last_fill_id: int
    debates: list[int]
    memories: list[int]


class TradeFilter(Message):
    portfolio: str = MAIN
    symbol: str | None = None
    action: Action | None = None
    reason: str | None = None
    trades_only: bool = False
    order_status: OrderStatus | None = None
    """Of decisions alone."""
    start: int | None = None
    end: int | None = None
    """Exclusive."""


class ExecutorApi(Publisher, Protocol):
    """A call that names a portfolio raises `UserError` if there is none of that name."""

    async def portfolio(self, name: str = MAIN) -> PortfolioStatus: ...

    async def portfolios(self, with_ended: bool = False) -> list[PortfolioStatus]:
        """Those that run, `main` first."""

    async def holdings(self, name: str, time: int, speaker: str) -> Holdings | None:
        """`Unavailable` until that bar is traded and that speaker is in charge. None if it does not run."""

    async def stopped(self) -> list[str]:
        """The running portfolios that are paused or halted."""

    async def performance(self, points: int, with_ended: bool = False) -> Performance: ...

    async def equity_at(self, times: list[int], with_ended: bool = False) -> dict[str, list[float]]:
        """Each portfolio's last stored equity by each time."""

    async def since_start(self, time: int) -> dict[str, SinceAStart]:
        """Of the portfolios that were running when a standing began at that time, and still run."""

    async def listings(self) -> list[tuple[int, list[str]]]:
        """From each time on, the symbols that were to be traded. The first holds for all earlier times."""

    async def decisions(
        self, where: TradeFilter, limit: int, cursor: int | None
    ) -> Page[DecisionSummary]: ...

    async def decision(self, decision_id: int) -> Decision | None: ...

    async def fills(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[Fill]: ...

    async def payments(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[Payment]:
        """Newest first, by the filter's portfolio, symbol and times."""

    async def round_trips(
        self, where: TradeFilter, limit: int, cursor: int | None
    ) -> Page[PortfolioRoundTrip]:
        """Newest first. The filter's reason is the exit's, and its times are those of the closing."""

    async def evidence(self, after: int, limit: int) -> Evidence | None:
        """Of the next fills after that id, in every portfolio. None if there are no more."""

    async def turns_in_force(self) -> list[int]:
        """The ids of the models' turns whose orders may yet fill."""

    async def turns_span(self, portfolio: str) -> tuple[int | None, int | None]:
        """The start and the exclusive end of its turns, among those of its portfolio's other standings."""

    async def events(
        self, limit: int, cursor: int | None, portfolio: str = MAIN, kinds: list[EventKind] | None = None
    ) -> Page[Event]: ...

    async def extend_event(self, event_id: int, sentence: str) -> None:
        """Add to its text what only the caller knows, as the gateway does a day's ranking."""

    async def control(self, command: Command, portfolio: str = MAIN, symbol: str | None = None) -> Obeyed: ...

    async def post_targets(self, portfolio: str, request: TargetsRequest) -> TargetsReceipt:
        """For an `external` portfolio. A request that is refused raises `UserError`, and changes nothing."""

    async def post_forecast(self, portfolio: str, scores: dict[str, float]) -> ForecastReceipt:
        """For the next round. Until that begins, a later one replaces it and nobody can read it."""

    async def follow_entries(self) -> None:
        """Take up what has been entered or retired now, rather than with the next bar."""
