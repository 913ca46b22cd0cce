"""Each character looks back on its calls and on its week, and keeps what a peer saw better."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from remem.contracts.memory import Kind, Layer, Note
from remem.contracts.reasoning import Opinion, SpeakerKind
from remem.debate.speakers import LEVEL
from remem.debate.wording import call_text
from remem.market.regime import REGIMES
from remem.times import FIRST_MONDAY, WEEK

_SMALLEST_MOVE_Z = 0.25
_NOTABLE_MOVE_Z = 2.0
_FEWEST_IN_A_WEEK = 3
_OUTCOMES_KEPT = 5
_WEEKLY = "Looking back on my week"


def judge(side: float, return_z: float) -> bool | None:
    """None for a call that took no side, or a move too small to tell."""
    return side * return_z > 0 if side and abs(return_z) >= _SMALLEST_MOVE_Z else None


@dataclass(slots=True)
class Call:
    """A verdict that waits for its outcome."""

    debate_id: int
    symbol: str
    time: int
    close: float
    horizon_vol: float
    regime: int
    speaker: str
    kind: SpeakerKind
    side: float
    stance: float
    cited: list[int]
    votes: list[Opinion]


@dataclass(slots=True)
class Reflections:
    week: int = 0
    tallies: dict[str, list[list[int]]] = field(default_factory=dict)
    """By character and regime: this week's wrong and right calls."""
    outcomes: dict[str, list[str]] = field(default_factory=dict)
    """By character: what a language model has yet to draw a lesson from. It does so in its next reply."""
    noted_at: dict[str, int] = field(default_factory=dict)

    def reflect(self, call: Call, return_z: float, known_at: int, horizon: int) -> list[Note]:
        notes = list(self._close_week(known_at))
        judged = [(vote, judge(LEVEL[vote.action], return_z)) for vote in call.votes]
        for vote, right in judged:
            if right is not None:
                if vote.character not in self.tallies:
                    self.tallies[vote.character] = [[0, 0] for _ in REGIMES]
                self.tallies[vote.character][call.regime][right] += 1
        if call.kind == "rules":
            # Overlapping calls meet the same move, which is worth one note.
            if abs(return_z) < _NOTABLE_MOVE_Z or known_at - self.noted_at.get(call.symbol, 0) < horizon:
                return notes
            self.noted_at[call.symbol] = known_at
        adviser = next((vote for vote, right in judged if right and vote.feedback), None)
        for vote, right in judged:
            if text := self._look_back(call, vote, return_z, right):
                layer: Layer = "middle" if abs(return_z) >= _NOTABLE_MOVE_Z else "short"
                notes.append(_note("reflection", layer, text, vote.character, known_at, call))
            if adviser and right is False:
                text = f"{adviser.character} was right where I was wrong, and told me: {adviser.feedback}"
                notes.append(_note("feedback", "short", text, vote.character, known_at, call))
        return notes

    def learn(self, character: str, lesson: str, outcomes: Sequence[str], known_at: int) -> Note:
        """Keep the lesson that a language model drew from `outcomes`."""
        self.outcomes[character] = [text for text in self.outcomes.get(character, ()) if text not in outcomes]
        weekly = any(text.startswith(_WEEKLY) for text in outcomes)
        return _note("reflection", "long" if weekly else "middle", lesson, character, known_at)

    def _look_back(self, call: Call, vote: Opinion, return_z: float, right: bool | None) -> str:
        if call.kind == "rules":
            return "" if right is None else call_text(call.regime, LEVEL[vote.action] > 0, right)
        if not vote.rationale:
            return ""
        result = {True: "I was right.", False: "I was wrong.", None: ""}[right]
        text = (
            f"I chose to {str(vote.action).replace('_', ' ')} in a {REGIMES[call.regime]} market, because: "
            f"{vote.rationale} The price then moved {return_z:+.1f} deviations. {result}"
        ).strip()
        self._remind(vote.character, text)
        return "" if right is None else text

    def _remind(self, character: str, outcome: str) -> None:
        waiting = [*self.outcomes.get(character, ()), outcome]
        week = [text for text in waiting if text.startswith(_WEEKLY)][-1:]
        calls = [text for text in waiting if not text.startswith(_WEEKLY)][-_OUTCOMES_KEPT:]
        self.outcomes[character] = week + calls

    def _close_week(self, known_at: int) -> Iterator[Note]:
        week = (known_at - FIRST_MONDAY) // WEEK
        if week <= self.week:
            return
        self.week = week
        for character, tally in sorted(self.tallies.items()):
            if sum(map(sum, tally)) >= _FEWEST_IN_A_WEEK:
                del self.tallies[character]
                self._remind(character, text := _week_text(tally))
                yield _note("reflection", "long", text, character, known_at)


def _week_text(tally: list[list[int]]) -> str:
    margins = {REGIMES[index]: right - wrong for index, (wrong, right) in enumerate(tally) if wrong + right}
    share = sum(right for _, right in tally) / sum(map(sum, tally))
    overall = "mostly right" if share > 0.55 else "mostly wrong" if share < 0.45 else "right half the time"
    if share > 0.55:
        return f"{_WEEKLY}: I was {overall}, most of all when {max(margins, key=margins.__getitem__)}."
    return f"{_WEEKLY}: I was {overall}, and did worst when {min(margins, key=margins.__getitem__)}."


def _note(kind: Kind, layer: Layer, text: str, owner: str, known_at: int, call: Call | None = None) -> Note:
    symbols, source = ([call.symbol], call.speaker) if call else ([], "reflection")
    return Note(
        kind=kind, layer=layer, text=text, known_at=known_at, symbols=symbols, character=owner, source=source
    )
