"""The variables of a prompt template. In a past market they hold no symbol, date or price level."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from remem.contracts.common import FIVE_ACTIONS
from remem.contracts.memory import NEWS_KINDS, RECALL_FEATURES, SLOW_RECALL_FEATURES, Memory, PrecedentSummary
from remem.debate.speakers import Case, Topic, Turn
from remem.llm.charts import chart_of, price_text
from remem.market.regime import REGIMES
from remem.market.slow import SLOW_COLUMN, SLOW_HORIZON
from remem.market.state import COLUMN, window_names
from remem.market.timescale import Timescale
from remem.text import one_line
from remem.times import DAY, HOUR, MINUTE

Variables = dict[str, Any]

_FAST_MOVES, _SLOW_MOVES = ("1h", "4h", "1d", "7d"), ("7d", "30d", "120d")
_RESCALED_CLOSE = 100
_LONGEST_QUOTE = 900


class Detail(NamedTuple):
    """How much of each thing a prompt shows."""

    bars: int
    news: int
    memories: int
    """How many of each kind other than news: fast precedents, slow ones, and notes."""
    calls: int
    indicators: bool = True


DETAILS = (
    Detail(12, 4, 3, 4),
    Detail(6, 4, 2, 3),
    Detail(3, 2, 1, 2),
    Detail(0, 1, 0, 1),
    Detail(0, 0, 0, 0),
    Detail(0, 0, 0, 0, indicators=False),
)
"""From the fullest to the barest."""


class Setting(NamedTuple):
    """What all the prompts of one debate engine share."""

    timescale: Timescale
    anonymous: bool
    """A model may remember what a named coin did next, so a past market goes unnamed."""
    round_trip_cost: float
    perpetuals: bool = False


class Facts:
    """The template's variables for one turn, at one level of detail."""

    def __init__(self, turn: Turn, setting: Setting, detail: Detail, others: Iterable[str] = ()) -> None:
        """`others` are symbols that get a name too, though the turn is not about them."""
        self._turn, self._setting, self._detail = turn, setting, detail
        self._standpoint = turn.standpoint
        symbols = list(dict.fromkeys([*(case.topic.symbol for case in turn.cases), *others]))
        self.names = {
            symbol: f"asset_{number}" if setting.anonymous else symbol
            for number, symbol in enumerate(symbols, start=1)
        }
        self.memory_ids: list[int] = []
        """The prompt numbers its memories from 1, so that it is the same wherever they are stored."""
        known = sorted({*symbols, *self._standpoint.symbols}, key=len, reverse=True)
        self._symbols = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, known))})(?!\w)")
        self.variables = self._variables()

    def _variables(self) -> Variables:
        turn, standpoint = self._turn, self._standpoint
        general = [memory for case in turn.cases for memory in case.briefing.memories if not memory.symbols]
        return {
            "character": turn.character.model_dump(include={"name", "risk_attitude", "focus"}),
            "round": turn.round,
            "horizon": length_text(standpoint.horizon),
            "actions": list(FIVE_ACTIONS),
            "round_trip_cost": f"{self._setting.round_trip_cost:.2%}",
            "perpetuals": self._setting.perpetuals,
            "in_charge": standpoint.targets is not None,
            "rescaled": self._setting.anonymous,
            "portfolio": self._portfolio(),
            "market": self._memories(general),
            "assets": [self._asset(case) for case in turn.cases],
            "outcomes": [self.quote(outcome) for outcome in turn.outcomes[-1 - self._detail.calls :]],
        }

    def _portfolio(self) -> Variables | None:
        if not (holdings := self._standpoint.holdings):
            return None
        return {
            "invested": f"{sum(holdings.weights.values()):.0%}",
            "result": percent(holdings.net_return),
            "drawdown": f"{max(holdings.drawdown, 0):.1%}",
        }

    def _asset(self, case: Case) -> Variables:
        topic, briefing = case.topic, case.briefing
        unit = topic.close / _RESCALED_CLOSE if self._setting.anonymous else 1.0
        charts = topic.charts if topic.charts and self._detail.indicators else ()
        windows = window_names(self._setting.timescale)
        return {
            "name": self.names[topic.symbol],
            "price": price_text(topic.close / unit),
            "regime": REGIMES[topic.regime],
            "deviation": f"{topic.horizon_vol:.2%}",
            "moves": {windows[name]: f"{topic.state[COLUMN[f'return_{name}']]:+.1f}" for name in _FAST_MOVES},
            "volatility": f"{math.exp(topic.state[COLUMN['vol_4h']] - topic.state[COLUMN['vol_7d']]):.1f}",
            "slow": _slow(topic.slow_state),
            "position": self._position(topic, unit),
            "charts": [chart_of(candles, self._detail.bars, unit) for candles in charts if candles],
            "precedents": [
                *_followed(briefing.precedents, RECALL_FEATURES, self._setting.timescale.horizon),
                *_followed(briefing.slow_precedents, SLOW_RECALL_FEATURES, SLOW_HORIZON),
            ],
            **self._memories(memory for memory in briefing.memories if memory.symbols),
            "past_calls": self._past_calls(topic),
            "views": self._views(case),
            "peers_memories": [self._memory(memory) for memory in case.shared[: self._detail.memories]],
        }

    def _position(self, topic: Topic, unit: float) -> Variables | None:
        holdings, targets = self._standpoint.holdings, self._standpoint.targets
        if targets is None:
            return None
        entry_price = holdings.entry_prices.get(topic.symbol) if holdings else None
        return {
            "target": f"{targets.get(topic.symbol, 0):.0%}",
            "weight": f"{holdings.weights.get(topic.symbol, 0):.0%}" if holdings else None,
            "entry_price": price_text(entry_price / unit) if entry_price else None,
            "result": percent(topic.close / entry_price - 1) if entry_price else None,
        }

    def _past_calls(self, topic: Topic) -> list[Variables]:
        newest_first = list(reversed(self._standpoint.past_calls.get(topic.symbol, ())))
        return [
            {
                "age": length_text(self._turn.time - call.time),
                "action": call.votes.get(self._turn.character.name),
                "verdict": call.verdict,
                "move_since": percent(topic.close / call.close - 1),
            }
            for call in newest_first[: self._detail.calls]
        ]

    def _views(self, case: Case) -> list[Variables]:
        return [
            view.model_dump(include={"character", "action", "confidence"})
            | {"rationale": self.quote(view.rationale) if self._detail.news else ""}
            for view in case.heard
        ]

    def _memories(self, memories: Iterable[Memory]) -> Variables:
        """The best come first, so the rest are what is cut."""
        shown: Variables = {"news": [], "memories": []}
        taken: Counter[object] = Counter()
        for memory in {memory.id: memory for memory in memories}.values():
            is_news = memory.kind in NEWS_KINDS
            family = "news" if is_news else (memory.timescale, memory.kind == "episode", memory.character)
            taken[family] += 1
            if taken[family] <= (self._detail.news if is_news else self._detail.memories):
                shown["news" if is_news else "memories"].append(self._memory(memory))
        return shown

    def _memory(self, memory: Memory) -> Variables:
        """A slow precedent goes without its age, from which a model could work out the date."""
        if memory.id not in self.memory_ids:
            self.memory_ids.append(memory.id)
        is_slow = memory.timescale == "slow"
        return {
            "id": self.memory_ids.index(memory.id) + 1,
            "kind": {"episode": "weekly precedent" if is_slow else "precedent"}.get(memory.kind, memory.kind),
            "age": None if is_slow else length_text(self._turn.time - memory.time),
            "text": self.quote(memory.text),
        }

    def quote(self, text: str) -> str:
        """On one line, so that it cannot pass for a part of the prompt."""
        if self._setting.anonymous:
            text = self._symbols.sub(lambda match: self.names.get(match[0], "another asset"), text)
        return one_line(text, _LONGEST_QUOTE)


def _slow(state: list[float] | None) -> Variables | None:
    if state is None:
        return None
    return {
        "trend": f"{state[SLOW_COLUMN['trend']]:.0%}",
        "moves": {name: f"{state[SLOW_COLUMN[f'return_{name}']]:+.1f}" for name in _SLOW_MOVES},
    }


def _followed(
    precedents: PrecedentSummary | None, features: tuple[str, ...], horizon: int
) -> list[Variables]:
    if precedents is None:
        return []
    followed = dict(zip(features, precedents.features, strict=True))
    summary = {
        "horizon": length_text(horizon),
        "mean_move": f"{followed['return_z']:+.2f}",
        "share_that_rose": f"{followed['up_share']:.0%}",
        "mean_deepest_dip": f"{followed['drawdown_z']:.2f}",
    }
    return [summary]


def percent(fraction: float) -> str:
    return f"{round(fraction, 4) + 0.0:+.2%}"  # adding zero turns -0.0 into 0.0


def length_text(span: int) -> str:
    unit, name = (DAY, "day") if span >= 2 * DAY else (HOUR, "hour") if span >= HOUR else (MINUTE, "minute")
    count = max(round(span / unit), 0)
    return f"{count} {name}{'' if count == 1 else 's'}"
