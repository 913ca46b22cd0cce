"""A language model at work for one forum: whether it can speak now, and if not, why and until when."""

import asyncio

from remem.contracts.reasoning import SpeakerStatus
from remem.debate.forums import Forum
from remem.debate.protocol import Transcript
from remem.debate.schedule import SCHEDULE
from remem.llm.budget import Allowance, Silence
from remem.llm.chat import GuardedChat
from remem.llm.provider import Provider
from remem.llm.speaker import Voice
from remem.times import iso
from remem.turns.speaker import ModelVoice

_POLL_S = 0.05


class ForumModel:
    def __init__(
        self,
        forum: Forum,
        voice: Voice | ModelVoice,
        allowance: Allowance,
        provider: Provider | None,
        *,
        paced: bool,
    ) -> None:
        """Without a `provider` it has no key. A replay's time is not the wall's, so it is not `paced`."""
        self.forum, self.voice, self.allowance, self._paced = forum, voice, allowance, paced
        self.chat = GuardedChat(provider, allowance, voice.models) if provider else None
        self.is_stopped = False
        """Every portfolio that it speaks for is paused or halted."""
        self._failure = self._doubt = self._left_out = ""
        self.reset()

    def reset(self) -> None:
        self._idle, self._worth_waiting_for = asyncio.Event(), True
        self._idle.set()

    @property
    def is_free(self) -> bool:
        return self._idle.is_set() and self.silence() is None

    def begin(self) -> None:
        self._idle.clear()

    def give_up(self) -> None:
        """It was not asked after all, or will not be heard out."""
        self._idle.set()

    def finish(self, transcript: Transcript) -> None:
        self._failure = "" if transcript.model_spoke else transcript.failure
        if transcript.model_spoke and transcript.expired:
            self._failure = self._too_slow
            for exchange in transcript.exchanges:
                if not exchange.fault:  # the others were counted as they came
                    self.allowance.budget.count_unusable_reply()
        elif self._failure and not transcript.exchanges:  # no prompt could be written
            self.allowance.budget.count_failure()
        self._doubt = transcript.doubt
        # A change of regime brings up only some symbols, and so does not show whether all fit.
        if any(topic.trigger == SCHEDULE for topic in transcript.agenda.topics):
            self._left_out = transcript.left_out
        self._worth_waiting_for = self._worth_waiting_for or transcript.model_spoke
        self._idle.set()

    async def wait_for_its_verdict(self) -> None:
        """Hold a replay until the model answers. After a time-out, only once it has answered again."""
        patience_s = self.allowance.budget.settings.replay_wait_s
        while self.chat and self._worth_waiting_for and not self._idle.is_set():
            try:
                async with asyncio.timeout(_POLL_S):
                    await self._idle.wait()
            except TimeoutError:
                self._worth_waiting_for = self.chat.waiting_s <= patience_s

    def silence(self) -> Silence | None:
        if self.chat is None:
            way_out = f"set GEMINI_API_KEY or {self.allowance.budget.table}.api_key, or enter the key"
            return Silence(f"it has no key; {way_out}")
        if self.is_stopped:
            whose = "its portfolio is" if self.forum.in_charge else "every portfolio that reads it is"
            return Silence(f"{whose} paused or halted, so it is not called", routine=True)
        return self.chat.obstacle(self.voice.turns) or (self.allowance.pause() if self._paced else None)

    def why_silent(self) -> str:
        if self.is_stopped:
            return ""
        if silence := self.silence():
            return self._silent(silence)
        return self._failure and f"{self.voice.name} gave no answer when it was last asked: {self._failure}."

    def start_a_new_bill(self) -> None:
        self.allowance.budget.account.total_by_spender.pop(self.allowance.spender, None)

    def faults(self) -> list[str]:
        """What the user should mend."""
        silence, name = self.silence(), self.voice.name
        if silence and not silence.routine:
            return [self._silent(silence)]
        if failure := self._failure or (self.chat and self.chat.failure):
            return [f"{name} failed in {self._debate} when it was last asked: {failure}."]
        if self._left_out:
            return [f"{name} is not asked about every symbol in {self._debate}. {self._left_out}"]
        return [f"{name} may not have read its whole prompt: {self._doubt}."] if self._doubt else []

    def pauses(self) -> list[str]:
        """Silences that follow from the budget."""
        silence = self.silence()
        return [self._silent(silence)] if silence and silence.routine and not self.is_stopped else []

    def notes(self) -> list[str]:
        if silence := self.silence():
            return [self._silent(silence)] if self.is_stopped and silence.routine else []
        left = f"{self.allowance.calls_left:,} calls and ${self.allowance.usd_left:,.2f}"
        return [f"{self.voice.name} can speak in {self._debate}, with {left} left today."]

    def status(self) -> SpeakerStatus:
        silence, allowance = self.silence(), self.allowance
        return SpeakerStatus(
            portfolio=self.forum.portfolio,
            speaker=self.voice.name,
            today=allowance.today,
            total=allowance.total,
            calls_left=allowance.calls_left,
            usd_left=allowance.usd_left,
            can_speak=silence is None,
            reason=silence.why if silence else self._failure,
            silent_until=_wall_time(silence) if silence else None,
        )

    @property
    def _too_slow(self) -> str:
        way_out = (
            "choose a faster model" if self._paced else f"raise {self.allowance.budget.table}.replay_wait_s"
        )
        return f"its answers came after they had expired; {way_out}"

    @property
    def _debate(self) -> str:
        return f"portfolio {self.forum.portfolio}" if self.forum.in_charge else "the shared debate"

    def _silent(self, silence: Silence) -> str:
        until = f" until {iso(time)}" if (time := _wall_time(silence)) else ""
        if self.forum.in_charge:
            holds = f"Portfolio {self.forum.portfolio} holds{until}"
            return f"{holds}, as {self.voice.name} is silent: {silence.why}."
        return f"Rules stand in for {self.voice.name}{until}: {silence.why}."


def _wall_time(silence: Silence) -> int | None:
    return None if silence.until is None else round(silence.until) * 1000
