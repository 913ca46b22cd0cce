"""The panel as the feed's store holds it, and what the feed tells of it."""

from remem.contracts.feed import MarketInfo
from remem.contracts.trial import PanelInfo
from remem.market.panel import FEWEST_COINS, PanelScale
from remem.runtime.database import Database
from remem.runtime.side_work import SideWork
from remem.times import NEVER
from remem_feed.panel.bars import PanelBars
from remem_feed.panel.choice import PanelChoice
from remem_feed.panel.rounds import RoundStore

_LOADING = "The forecast trial's history is loading"


class StoredPanel:
    def __init__(self, database: Database, interval: int) -> None:
        self._database, self.scale = database, PanelScale(interval)
        self.bars = PanelBars(database, self.scale.bar)
        self.rounds = RoundStore(database, self.bars, self.scale)
        self.failure = ""
        """Why it cannot be kept up to date, while it cannot."""
        self.upkeep = SideWork("Keeping the forecast trial's rounds")

    @property
    def choice(self) -> PanelChoice:
        stored = self._database.get("panel")
        return PanelChoice(**stored) if stored else PanelChoice([], [], [])

    @property
    def first_round(self) -> int | None:
        first: int | None = self._database.get("first_round")
        return first

    @property
    def head_start_at(self) -> int | None:
        start: int | None = self._database.get("head_start_at")
        return start

    def adopt(self, choice: PanelChoice, market: MarketInfo, now: int, head_start: int = 0) -> None:
        """The trial starts with the round after it first has coins enough, once trading has begun."""
        with self._database.transaction():
            if choice._asdict() != self._database.get("panel"):
                self._database.put("panel", choice._asdict())
            if self.first_round is None and len(choice.symbols) >= FEWEST_COINS:
                under_way = self.scale.round_at(max(now, market.live_from + market.interval - 1))
                self._database.put("first_round", under_way + self.scale.round)
                if head_start and choice.planted:
                    self._database.put("head_start_at", self.scale.round_at(under_way - head_start))

    def info(self, market: MarketInfo | None) -> PanelInfo:
        """A round is told of only once market time has reached it."""
        if market is None or self._database.get("panel") is None:
            return PanelInfo(trouble=self.failure or "The panel's coins have not been chosen yet.")
        choice, first_round = self.choice, self.first_round
        has_history = self.rounds.done_until(market.live_from) + self.scale.round >= (first_round or NEVER)
        last_round = self.rounds.latest(market.watermark) if has_history else 0
        is_held = bool(last_round) or len(choice.symbols) >= FEWEST_COINS
        return PanelInfo(
            symbols=choice.symbols,
            planted=sorted(choice.planted),
            first_round=first_round if is_held else None,
            head_start_at=self.head_start_at,
            last_round=last_round or None,
            trouble=self._trouble(market, len(choice.symbols), has_history, last_round),
        )

    def notes(self) -> list[str]:
        """In quarters, since the terminal prints each new sentence."""
        if (loaded := self.bars.loaded) is None or self.head_start_at:  # that loads before the trading
            return []
        return [f"{_LOADING} ({int(loaded * 4) / 4:.0%}). Trading goes on."]

    def _trouble(self, market: MarketInfo, coins: int, has_history: bool, last_round: int) -> str:
        if coins < FEWEST_COINS:
            way_out = {
                "exchange": f"Set market.panel to {FEWEST_COINS} or more, or add coins to market.watch.",
                "replay": "Give more with --data.",
                "synthetic": f"It takes a market with that many, and market.panel = {FEWEST_COINS} or more.",
            }[market.source]
            return f"The forecast trial needs {FEWEST_COINS} coins, and the panel has {coins}. {way_out}"
        if self.failure or not has_history:
            return self.failure or f"{_LOADING}."
        return "" if last_round else f"Fewer than {FEWEST_COINS} of the panel's coins have enough bars yet."
