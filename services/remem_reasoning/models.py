"""Every language model in the settings or the entries, each with its own provider and budget."""

import time
from collections import Counter
from collections.abc import Callable

from remem.contracts.reasoning import SHARED, ModelSpending, Spending, Usage
from remem.debate.forums import Forum, llm_named
from remem.llm.budget import Budget
from remem.llm.connect import open_provider
from remem.llm.provider import Provider
from remem.llm.speaker import Voice
from remem.runtime.database import Database
from remem.settings import Settings
from remem.settings.reasoning import DEFAULT_LLM
from remem.strategies.forums import forum_of_portfolio, shared_forum, with_own_forums
from remem.turns.speaker import ModelVoice
from remem_reasoning.forum_model import ForumModel


class Models:
    def __init__(
        self,
        settings: Settings,
        store: Database,
        clock: Callable[[], float] = time.time,
        count_error: Callable[[], None] = lambda: None,
    ) -> None:
        self._store, self._clock, self._count_error = store, clock, count_error
        self._settings, self._replaced = settings, list[Provider]()
        self.budgets: dict[str, Budget] = {}
        self.providers: dict[str, Provider] = {}
        """Of the models that have been in use, with [llm] first."""
        self.forums: dict[str, Forum] = {}
        self.by_portfolio: dict[str, ForumModel] = {}
        """For the forums in which a model speaks."""
        self.follow(settings)

    def follow(self, settings: Settings) -> None:
        """What has not changed stays the same object, so its calls go on and its files are not read again."""
        changed = {name for name in (DEFAULT_LLM, *settings.llms) if self._follow_model(name, settings)}
        was, self._settings = self._settings.running_portfolios, settings
        forums = {SHARED: shared_forum(settings)}
        for name in with_own_forums(settings):
            goes_on = name in self.forums and was.get(name) == settings.running_portfolios[name]
            forums[name] = self.forums[name] if goes_on else forum_of_portfolio(name, settings)
        self.forums, spoken = forums, [forum for forum in forums.values() if forum.llm]
        self._sharers = Counter(forum.llm for forum in spoken)
        kept = {each.forum: each for each in self.by_portfolio.values() if each.forum.llm not in changed}
        self.by_portfolio = {forum.portfolio: kept.get(forum) or self._model_for(forum) for forum in spoken}
        for model in self.by_portfolio.values():
            model.allowance.split_among(self._sharers[model.forum.llm])

    def _follow_model(self, name: str, settings: Settings) -> bool:
        """Whether it is new or has changed."""
        llm = llm_named(name, settings)
        if (budget := self.budgets.get(name)) is None:
            self.budgets[name] = budget = Budget(llm, self._store, name, self._clock)
            budget.failure_watchers.append(self._count_error)
        elif budget.settings == llm:
            return False
        budget.settings = llm
        if provider := self.providers.pop(name, None):
            self._replaced.append(provider)  # the trial may be in the middle of a call
        return True

    def _model_for(self, forum: Forum) -> ForumModel:
        settings, budget = self._settings, self.budgets[forum.llm]
        if budget.settings.enabled and forum.llm not in self.providers:
            self.providers[forum.llm] = open_provider(budget.settings, budget.table, self._store)
        voice = (Voice if forum.instructions is None else ModelVoice)(forum, settings, settings.timescale)
        paced = not settings.exchange.lockstep
        return ForumModel(
            forum, voice, budget.share(forum.portfolio), self.providers.get(forum.llm), paced=paced
        )

    def debating(self) -> dict[str, list[ForumModel]]:
        """By model that can be asked, with [llm] first: its part in each debate. `model` has none."""
        by_model: dict[str, list[ForumModel]] = {}
        for each in self.by_portfolio.values():
            if each.forum.instructions is None and each.chat:
                by_model.setdefault(each.forum.llm, []).append(each)
        return {name: by_model[name] for name in self.budgets if name in by_model}

    async def close(self) -> None:
        for provider in (*self.providers.values(), *self._replaced):
            await provider.close()

    def hints(self) -> list[str]:
        """How to put a model that is set up in charge of a portfolio, and to make its bill true."""
        in_charge = {each.forum.llm for each in self.by_portfolio.values() if each.forum.in_charge}
        hints = []
        for name in (DEFAULT_LLM, *self._settings.llms):
            llm = (budget := self.budgets[name]).settings
            if llm.enabled and name not in in_charge:
                portfolio = "debate" if name == DEFAULT_LLM else name
                hints.append(
                    f"{llm.model} runs no portfolio yet. Enter one on the dashboard, or set "
                    f'strategy = "model" or "debate", and llm = "{name}", under [portfolios.{portfolio}].'
                )
            if name in self._sharers and llm.enabled and llm.assumes_prices:
                hints.append(
                    f"The bill of {llm.model} is reckoned at assumed prices. Set "
                    f"{budget.table}.input_usd_per_million and output_usd_per_million."
                )
        return hints

    def spending(self) -> Spending:
        budgets = [
            each for name, each in self.budgets.items() if name == DEFAULT_LLM or name in self._sharers
        ]
        return Spending(
            today=sum((each.account.today for each in budgets), Usage()),
            total=sum((each.account.total for each in self.budgets.values()), Usage()),
            daily_calls=sum(each.settings.call_limit for each in budgets),
            daily_usd=sum(each.settings.daily_usd for each in budgets),
            models=[self._spending_of(name) for name in self._sharers],
            embeddings_today=self.budgets[DEFAULT_LLM].for_embeddings(0).today,
        )

    def _spending_of(self, name: str) -> ModelSpending:
        budget = self.budgets[name]
        return ModelSpending(
            name=name,
            model=budget.settings.model,
            today=budget.account.today,
            total=budget.account.total,
            daily_calls=budget.settings.call_limit,
            daily_usd=budget.settings.daily_usd,
            calls_left=budget.calls_left,
            usd_left=budget.usd_left,
            speakers=[each.status() for each in self.by_portfolio.values() if each.forum.llm == name],
        )
