"""Every language model in the settings, each with its own provider and budget."""

import time
from collections import Counter
from collections.abc import Callable

from remem.contracts.reasoning import ModelSpending, Spending, Usage
from remem.debate.forums import forums, llm_named
from remem.llm.budget import Budget
from remem.llm.connect import open_provider
from remem.llm.speaker import Voice
from remem.runtime.database import Database
from remem.settings import Settings
from remem.settings.reasoning import DEFAULT_LLM
from remem_reasoning.forum_model import ForumModel


class Models:
    def __init__(self, settings: Settings, store: Database, clock: Callable[[], float] = time.time) -> None:
        self.budgets = {
            name: Budget(llm_named(name, settings), store, name, clock)
            for name in (DEFAULT_LLM, *settings.llms)
        }
        spoken = [forum for forum in forums(settings) if forum.llm]
        self._sharers = sharers = Counter(forum.llm for forum in spoken)
        self.providers = {
            name: open_provider(budget.settings, budget.table, store)
            for name, budget in self.budgets.items()
            if name in sharers and budget.settings.enabled
        }
        """Of the models in use, with [llm] first."""
        self.by_portfolio = {
            forum.portfolio: ForumModel(
                forum,
                Voice(forum, settings, settings.timescale),
                self.budgets[forum.llm].share(forum.portfolio, sharers[forum.llm]),
                self.providers.get(forum.llm),
                paced=not settings.exchange.lockstep,
            )
            for forum in spoken
        }

    async def close(self) -> None:
        for provider in self.providers.values():
            await provider.close()

    def hints(self) -> list[str]:
        """How to put a model that is set up in charge of a portfolio, and to make its bill true."""
        in_charge = {each.forum.llm for each in self.by_portfolio.values() if each.forum.in_charge}
        hints = []
        for name, budget in self.budgets.items():
            llm = budget.settings
            if llm.enabled and name not in in_charge:
                portfolio = "debate" if name == DEFAULT_LLM else name
                hints.append(
                    f"{llm.model} runs no portfolio yet. To put it in charge of one, set "
                    f'strategy = "debate" and llm = "{name}" under [portfolios.{portfolio}].'
                )
            if name in self.providers and llm.assumes_prices:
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
