"""The language models in the live forecast trial."""

import asyncio
from collections.abc import Callable, Sequence

from remem.contracts.feed import NewsItem
from remem.contracts.reasoning import Usage
from remem.contracts.trial import DEADLINE_MS
from remem.errors import Unavailable
from remem.llm.budget import Budget, SetAside
from remem.llm.chat import GuardedChat
from remem.llm.provider import Provider, Reply, Request
from remem.llm.vectors import VectorSource
from remem.market.candles import Floats
from remem.market.panel import FEWEST_COINS, PanelScale, Rounds
from remem.settings import Settings
from remem.trial.models import ModelForecaster, Spoken
from remem_reasoning.embedding import SharedEmbedder
from remem_reasoning.models import Models

_REST_S = 300.0
"""How long a replay goes on without a model that kept it waiting."""


class TrialModels:
    def __init__(self, settings: Settings, models: Models, embedder: SharedEmbedder) -> None:
        self._models, self._embedder, self._entrants = models, embedder, list[_Entrant]()
        self.follow(settings)

    def follow(self, settings: Settings) -> None:
        """Sets each round's calls aside in the budgets. The network reads the words of the first model.

        A model that only runs `model` portfolios is not asked here, since their turns give its scores.
        """
        models, kept = self._models, {each.provider: each for each in self._entrants}
        tables = list(models.debating()) if settings.trial.models else []
        for table in models.budgets.keys() - tables:
            models.budgets[table].set_aside = None
        self._entrants = [
            kept.get(provider := models.providers[table])
            or _Entrant(table, settings, models.budgets[table], provider)
            for table in tables
        ]
        for entrant in self._entrants[:1]:
            entrant.vectors = self._embedder.vectors

    def sits_out(self, name: str) -> bool:
        """Whether that is an entrant of a model whose portfolios are all paused or halted."""
        stopped = [each.name for each in self._entrants if self._is_stopped(each)]
        return any(name == each or name.startswith(f"{each} ") for each in stopped)

    def _is_stopped(self, entrant: "_Entrant") -> bool:
        return all(each.is_stopped for each in self._models.debating().get(entrant.table, ()))

    async def speak(
        self,
        round: Rounds,
        recalled: Floats,
        news: Sequence[NewsItem],
        *,
        anonymous: bool,
        within_s: float = DEADLINE_MS / 1000,
        heard: Callable[[list[Spoken]], None] = lambda spoken: None,
    ) -> list[Spoken]:
        """Ask every model about a round. A provider's failure is a missed round, and raises nothing.

        `round` has one row, and `recalled` is recall's matrix for it, NaN without memory.

        `news` must hold every item of the feed's batches, headline or sentiment and whatever its symbols,
        with `round.times[0] - NEWS_SPAN < known_at <= round.times[0]`. So it includes the news of the batch
        that announces the round, and must outlast a restart. Other items are ignored, as is the order.

        Live, all replies must come `within_s`, and in lockstep each within `replay_wait_s`. `heard` is given
        each model's entries as soon as it has finished.
        """

        async def ask(entrant: _Entrant) -> list[Spoken]:
            heard(
                spoken := await entrant.speak(round, recalled, news, anonymous=anonymous, within_s=within_s)
            )
            return spoken

        asked = [each for each in self._entrants if not self._is_stopped(each)]
        return [spoken for entries in await asyncio.gather(*map(ask, asked)) for spoken in entries]

    def faults(self) -> list[str]:
        """What the user should mend. Empty until a round has been asked."""
        return [fault for each in self._entrants for fault in each.faults]

    def notes(self) -> list[str]:
        return [each.note for each in self._entrants if each.note]


class _Entrant:
    def __init__(self, table: str, settings: Settings, budget: Budget, provider: Provider) -> None:
        self.table, self.provider, self._budget = table, provider, budget
        self.vectors: VectorSource | None = None
        scale, variants = PanelScale(settings.timescale.interval), settings.trial.model_variants
        self._forecaster = ModelForecaster(table, settings, scale, variants=variants)
        wanted = SetAside(self._forecaster.most_calls, scale.round / 1000)
        self._calls_for_variants = 0
        """The `daily_calls` that the variants need, if they are asked for and it is lower."""
        if variants and (calls := wanted.calls * wanted.rounds_a_day) > budget.for_the_trial().calls:
            self._forecaster = ModelForecaster(table, settings, scale, variants=False)
            self._calls_for_variants = 2 * calls
        if _has_rounds_by_the_clock(settings):
            budget.set_aside = wanted._replace(calls=self._forecaster.most_calls)
        self._chat = _PunctualChat(provider, budget, lockstep=settings.exchange.lockstep)
        self.faults: list[str] = []
        self.name, self.note = self._forecaster.name, ""

    async def speak(
        self, round: Rounds, recalled: Floats, news: Sequence[NewsItem], *, anonymous: bool, within_s: float
    ) -> list[Spoken]:
        self._chat.begin_a_round(within_s)
        spoken = await self._forecaster.speak(
            self._chat, round, recalled, news, anonymous=anonymous, vectors=self.vectors
        )
        self._take_stock(spoken, int(round.members.sum()))
        return spoken

    def _take_stock(self, spoken: list[Spoken], coins: int) -> None:
        name, table, silence = self._forecaster.name, self._budget.table, self._chat.obstacle(1)
        self.faults, self.note = [], f"{name} forecasts in the trial."
        if missed := next((each for each in spoken if each.failure), None):
            self.note = f"{missed.entrant} missed the trial's last round: {missed.failure}."
            if not (silence and silence.routine and silence.why == missed.failure):
                self.faults, self.note = [self.note], ""
        elif (asked := len(spoken[0].exchanges[-1].names)) < coins:
            self.note = f"{name} forecasts the {asked} of the trial's {coins} coins that stand out most."
        if self._calls_for_variants:
            self.faults.append(
                f"{name} enters the trial without its variants. Raise {table}.daily_calls to "
                f"{self._calls_for_variants}, or set trial.model_variants = false."
            )


def _has_rounds_by_the_clock(settings: Settings) -> bool:
    market = settings.market
    coins = max(market.panel, (market.universe or len(market.symbols)) + len(market.watch))
    return coins >= FEWEST_COINS and not settings.exchange.lockstep


class _PunctualChat(GuardedChat):
    """Gives up on a reply that would be too late."""

    def __init__(self, provider: Provider, budget: Budget, *, lockstep: bool) -> None:
        super().__init__(provider, budget.for_the_trial(), {budget.settings.model})
        self._budget, self._lockstep = budget, lockstep
        self._due = self._resting_until = 0.0

    def begin_a_round(self, within_s: float) -> None:
        self._due = self._budget.clock() + within_s

    async def ask(self, request: Request, attempt: int, spent: list[Usage]) -> Reply:
        budget = self._budget
        patience_s = budget.settings.replay_wait_s if self._lockstep else self._due - budget.clock()
        way_out = f"raise {budget.table}.replay_wait_s" if self._lockstep else "choose a faster model"
        if patience_s > 0 and budget.clock() >= self._resting_until:
            try:
                async with asyncio.timeout(patience_s):
                    return await super().ask(request, attempt, spent)
            except TimeoutError:
                budget.count_failure()
                self._resting_until = budget.clock() + _REST_S
        raise Unavailable(f"it is too slow to reply; {way_out}")
