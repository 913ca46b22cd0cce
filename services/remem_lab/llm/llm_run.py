"""A language model's part in a backtest: recorded, priced beforehand and kept to the daily budget."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from remem.contracts.executor import Holdings
from remem.contracts.memory import Note
from remem.debate.forums import Forum, llm_named
from remem.debate.past_bars import debate_times
from remem.debate.speakers import Speech, Turn
from remem.errors import UserError
from remem.llm.budget import Budget
from remem.llm.chat import Chat, GuardedChat
from remem.llm.client import MOST_REQUESTS
from remem.llm.connect import open_provider
from remem.llm.prompts import TRIES
from remem.llm.provider import Provider
from remem.llm.recording import MIGRATIONS, RecordedChat
from remem.llm.speaker import LlmSpeaker, Voice
from remem.market.candles import Candles
from remem.market.frame import FeatureFrame
from remem.market.timescale import Timescale
from remem.runtime.database import Database
from remem.settings import Settings
from remem.settings.reasoning import Character
from remem.trial.past import ModelForecasts, PastTrial
from remem.turns.past_bars import periods_of
from remem.turns.scenes import Scene
from remem.turns.speaker import ModelSpeaker, ModelVoice, Turns
from remem_lab.backtest.replay import HistoricalReplay, run_to_end
from remem_lab.llm.trial_run import UNUSABLE_BEFORE_STOPPING, TrialRun


class Estimate(NamedTuple):
    """A ceiling on what is still to be asked."""

    calls: int
    usd: float
    fewest_calls: int
    warning: str
    """Set if there are recorded replies but none fits the next prompt, or if it is `revised`."""
    revised: bool = False
    """Whether it replaces one that would have been passed."""
    trial_calls: int = 0
    """How many of `calls` are for the forecast trial."""

    def __str__(self) -> str:
        trial = f". Up to {self.trial_calls:,} are for the forecast trial, unless trial.models = false"
        return (
            f"up to {self.calls:,} calls and ${self.usd:,.2f} "
            f"(as few as {self.fewest_calls:,} if every reply can be used and no characters disagree)"
        ) + (trial if self.trial_calls else "")


def count_debates(forum: Forum, settings: Settings, market: Sequence[Candles], start: int) -> int:
    """The count is exact, since the schedule depends on prices alone."""
    scale = Timescale(market[0].interval)
    cadence = forum.cadence(settings.debate, scale)
    first = start + scale.interval
    if forum.instructions is not None:
        return len(periods_of([*map(FeatureFrame.of, market)], first, cadence))
    return len({time for each in market for time in debate_times(FeatureFrame.of(each), first, cadence)})


class LlmRun:
    """The speaker of a backtest, or of all the folds of an evaluation."""

    def __init__(
        self,
        settings: Settings,
        forum: Forum,
        scale: Timescale,
        debates: int,
        replies: Path,
        agree: Callable[[Estimate], None],
        notes: Sequence[Note] = (),
    ) -> None:
        """`agree` is told the estimate before any spending, and again if it rises. It raises to refuse."""
        self._debate, self._llm, self._agree = settings.debate, llm_named(forum.llm, settings), agree
        self._is_alone, self._debates = forum.instructions is not None, debates
        self._voice = (ModelVoice if self._is_alone else Voice)(forum, settings, scale)
        self._settings, self._trial = settings, TrialRun(forum.llm, settings, scale.interval, notes)
        self._models = {*self._voice.models}
        """The ids that may be asked. The trial's is added once there is one."""
        self._database = Database(replies, MIGRATIONS, any_thread=True)  # a notebook's replays have their own
        self._budget = Budget(self._llm, self._database, forum.llm)
        self._chat = RecordedChat(self._database, self._llm, self._connect)
        self._provider: Provider | None = None
        self._line: GuardedChat | None = None
        self._ceiling, self._ceiling_usd, self._agreed_call_usd = 0, 0.0, 0.0
        self._debated: set[int] = set()
        self._faults: Counter[str] = Counter()
        """Replies, by why they could not be used. The empty reason counts the usable ones."""
        self._problems: dict[str, None] = {}
        self._slips = 0
        """Usable replies of which some part could not be taken as written."""

    def name_for(self, character: Character) -> str:
        return self._voice.name_for(character) if isinstance(self._voice, Voice) else self._voice.name

    def can_afford(self, turns: int) -> bool:
        return True

    async def speak(self, turn: Turn) -> Speech:
        if not isinstance(self._voice, Voice):
            raise TypeError("a model that decides alone speaks for no character")
        self._debated.add(turn.time)
        return self._counted(await LlmSpeaker(self._voice, self._chat).speak(turn))

    async def answer(self, scene: Scene, holdings: Holdings, turns: Turns) -> Speech:
        if not isinstance(self._voice, ModelVoice):
            raise TypeError("the characters' model takes no turn of its own")
        self._debated.add(scene.time)
        speech = self._counted(await ModelSpeaker(self._voice, self._chat).answer(scene, holdings, turns))
        self._slips += bool(speech.answer and speech.answer.mistakes)
        return speech

    def _counted(self, speech: Speech) -> Speech:
        if not speech.exchanges:
            raise UserError(f"{self._voice.name} cannot be asked: {speech.failure}.")
        self._faults.update(exchange.fault for exchange in speech.exchanges)
        doubt = speech.doubt and f"{self._voice.name} may not have read its whole prompt: {speech.doubt}."
        self._problems |= dict.fromkeys(filter(None, (speech.left_out, doubt)))
        if self._faults.total() >= UNUSABLE_BEFORE_STOPPING:
            self.require_a_usable_reply()
        return speech

    def forecast(self, trial: PastTrial) -> ModelForecasts:
        """Ask it before the debates, so that one estimate covers both."""

        async def ask() -> ModelForecasts:
            vectors = await HistoricalReplay(self._settings).prepared_vectors()
            try:
                return await self._trial.ask(trial, self._chat, vectors)
            finally:
                await self.rest()

        self._ceiling = 0
        self._models.add(self._llm.model)
        return run_to_end(ask())

    async def rest(self) -> None:
        """Connections do not outlive their event loop, and each replay has its own."""
        if self._provider:
            await self._provider.close()
        self._provider = self._line = None

    def close(self) -> None:
        self._database.close()

    def require_a_usable_reply(self) -> None:
        if (count := self._faults.total()) and not self._faults[""]:
            self._chat.forget_the_last(count + (0 if self._trial.faults[""] else self._trial.faults.total()))
            raise UserError(
                f"None of the {count} replies of {self._voice.name} could be used, so there is no result. "
                f"The commonest reason: {_commonest(self._faults)}."
            )

    def summary(self) -> dict[str, Any]:
        """`calls`, the tokens and `cost_usd` are this run's. `bill_usd` includes the recorded replies."""
        faults = self._faults + self._trial.faults
        return {
            "model": self._voice.name,
            "replayed": self._chat.replayed,
            **self._chat.spent.model_dump(),
            "bill_usd": round(self._chat.bill_usd, 6),
            "debates": len(self._debated),
            "rounds": self._trial.rounds,
            "replies": faults.total(),
            "unusable": faults.total() - faults[""],
        } | ({"with_mistakes": self._slips} if self._is_alone else {})

    def warnings(self) -> list[str]:
        warnings = list(self._problems)
        for replies, faults in (("replies", self._faults), ("replies in the trial", self._trial.faults)):
            if unusable := faults.total() - faults[""]:
                warnings.append(
                    f"{unusable:,} of the model's {faults.total():,} {replies} could not be used. "
                    f"The commonest reason: {_commonest(faults)}."
                )
        if self._slips:
            warnings.append(
                f"{self._slips:,} of the model's {self._faults['']:,} usable replies had a part that could "
                "not be taken as written, such as a weight over 1. --debates FILE lists them."
            )
        if self._trial.has_given_up:
            warnings.append(f"So the trial stopped asking it after {self._trial.rounds} rounds.")
        if self._llm.assumes_prices:
            prices = f"{self._budget.table}.input_usd_per_million and output_usd_per_million"
            warnings.append(f"The model's bill is reckoned at assumed prices. Set {prices}.")
        return warnings

    def _connect(self) -> Chat:
        """Called before each request that has no recorded reply."""
        if not self._ceiling:
            estimate = self._estimate()
            self._require_a_model(estimate.warning)
            self._agree_on(estimate)
        dearest, spent_usd = self._dearest_call_usd, self._chat.spent.cost_usd
        if dearest > self._agreed_call_usd and spent_usd + dearest > self._ceiling_usd:
            warning = (
                f"The provider reports up to ${dearest:.4f} a call, which is more than the prices give. "
                f"${spent_usd:,.2f} is spent so far."
            )
            self._agree_on(self._estimate()._replace(warning=warning, revised=True))
        if self._chat.spent.calls + MOST_REQUESTS > self._ceiling:
            raise UserError(
                f"Retries have used up the {self._ceiling:,} calls that you agreed to. The replies so far "
                f"are recorded in {self._database.path}, so the same command goes on from there."
            )
        if self._line is None:
            self._provider = open_provider(self._llm, self._budget.table, self._database)
            self._line = GuardedChat(self._provider, self._budget.share("backtest"), self._models)
        return self._line

    @property
    def _dearest_call_usd(self) -> float:
        return self._budget.dearest_call_usd(self._models)

    def _agree_on(self, estimate: Estimate) -> None:
        self._agree(estimate)
        self._ceiling = self._chat.spent.calls + estimate.calls
        self._ceiling_usd = self._chat.spent.cost_usd + estimate.usd
        self._agreed_call_usd = self._dearest_call_usd

    def _estimate(self) -> Estimate:
        """Every debate may go to a second round, and every reply may have to be asked for again."""
        first_rounds = (self._debates - len(self._debated) + bool(self._debated)) * self._voice.turns
        rounds, forecaster = self._trial.rounds_left, self._trial.forecaster
        trial_calls, fewest = rounds * forecaster.most_calls * TRIES, rounds * forecaster.fewest_calls
        rounds_each = 2 if self._debate.second_round and not self._is_alone else 1
        calls = first_rounds * rounds_each * TRIES + trial_calls + MOST_REQUESTS
        warning = ""
        if unused := self._chat.unused:
            warning = (
                f"{self._database.path} holds {unused:,} recorded replies, but none to the next prompt. "
                "They were given to another model, template, period or release. They are kept."
            )
        return Estimate(
            calls,
            calls * self._dearest_call_usd,
            first_rounds + fewest,
            warning,
            self._chat.spent.calls > 0,
            trial_calls,
        )

    def _require_a_model(self, warning: str) -> None:
        if not self._llm.enabled:
            table = self._budget.table
            raise UserError(
                f"{warning or f'{self._database.path} lacks a reply that this backtest needs.'} No model is "
                f'set up to ask. Set GEMINI_API_KEY, or {table}.provider = "openai" with {table}.base_url '
                f"and {table}.model."
            )


def _commonest(faults: Counter[str]) -> str:
    return next(fault for fault, _ in faults.most_common() if fault)


def hindsight_warnings(notes: Sequence[Note]) -> list[str]:
    if not (count := sum(note.kind in ("headline", "note") for note in notes)):
        return []
    return [
        f"Prompts hide symbols, dates and prices, but {count:,} headlines and notes may give them away. "
        "A model that was trained after them may know what came next."
    ]
