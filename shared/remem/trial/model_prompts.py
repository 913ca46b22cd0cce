"""What a language model is asked of a round. In a past market it holds no symbol, date or price."""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from remem.contracts.feed import NewsItem
from remem.llm.facts import length_text
from remem.llm.prompts import REMINDER, Prompt
from remem.llm.provider import Request, estimate_tokens
from remem.llm.scores import AssetScore, scores_schema
from remem.llm.templates import PromptTemplate, TemplateFailed, built_in_source
from remem.market.candles import Floats
from remem.market.news import mention_of
from remem.market.panel import PanelScale, Rounds
from remem.memory.relative.recall import NEIGHBOURS
from remem.settings.reasoning import Character, LlmSettings
from remem.text import one_line
from remem.times import DAY, interval_name

NEWS_SPAN = DAY
"""A prompt shows news that became known less than this long before its round began, or just then."""
MOST_COINS = 40
"""More would not fit in one reply."""

_SOURCE = built_in_source("forecast.jinja")
_TEMPLATE = PromptTemplate(_SOURCE)
PROMPT_VERSION = hashlib.sha256(_SOURCE.encode()).hexdigest()

_HEADLINES_SEARCHED, _LONGEST_HEADLINE = 200, 300
_NEWS_SHOWN = (16, 8, 4, 0)


class Framing(NamedTuple):
    """One way of asking about a round."""

    remembers: bool = True
    character: Character | None = None
    views: Mapping[str, Mapping[str, AssetScore]] = {}
    """In a second round: what each character said of the disputed coins, by symbol."""

    def is_about(self, symbol: str) -> bool:
        if self.character is None:
            return True
        return symbol in self.views[self.character.name] if self.views else self.character.speaks_on(symbol)


class RoundFacts:
    """What the prompts of one round share."""

    def __init__(
        self, round: Rounds, recalled: Floats, news: Sequence[NewsItem], scale: PanelScale, *, anonymous: bool
    ) -> None:
        """`round` has one row. Of `news`, only what falls within `NEWS_SPAN` is read."""
        self.time, self._length, self._anonymous = round.times.item(0), round.length, anonymous
        coins = np.flatnonzero(round.members[0]).tolist()
        self._names = {
            round.symbols[coin]: f"asset_{number}" if anonymous else round.symbols[coin]
            for number, coin in enumerate(coins, start=1)
        }
        self._columns = [f"{interval_name(bars * scale.bar)} move" for bars in scale.return_bars]
        self._states = dict(zip(self._names, round.states[0, coins].tolist(), strict=True))
        self._recalled = round.by_symbol(recalled[0])
        self._news = self._news_of(news)

    def prompt_for(self, framing: Framing, llm: LlmSettings) -> Prompt:
        """The fullest that fits, with room for the reminder. Raises `TemplateFailed`."""
        for symbols, news in self._ever_shorter(framing):
            system, text = _TEMPLATE.render(self._variables(framing, symbols, news))
            if estimate_tokens(system, text, REMINDER) <= llm.max_prompt_tokens:
                names = {symbol: self._names[symbol] for symbol in symbols}
                return Prompt(Request(llm.model, system, text, scores_schema([*names.values()])), names, [])
        raise TemplateFailed("no coin fits in its prompt; raise max_prompt_tokens")

    def table(self, *, remembers: bool) -> tuple[list[str], dict[str, list[str]]]:
        """Its columns, and its cells by symbol."""
        remembers = remembers and bool(self._recalled)
        rows = {symbol: self._cells(symbol, remembers=remembers) for symbol in self._names}
        return [*self._columns, "volatility", *["precedents"] * remembers], rows

    def coins_for(self, framing: Framing) -> list[str]:
        return [*filter(framing.is_about, self._names)]

    def without_names(self, text: str) -> str:
        """For embedding, so that the network reads what is said of a coin, and not which coin it is."""
        return re.sub(rf"\b(?:{'|'.join(map(re.escape, self._names))})\b", "asset", text)

    def _ever_shorter(self, framing: Framing) -> Iterator[tuple[list[str], int]]:
        """News gives way first, and then the coins that stand out least."""
        coins = sorted(self.coins_for(framing), key=lambda each: -np.nansum(np.square(self._states[each])))
        coins = coins[:MOST_COINS]
        for news in _NEWS_SHOWN:
            yield sorted(coins), news
        for count in range(len(coins) - 1, 0, -1):
            yield sorted(coins[:count]), 0

    def _variables(self, framing: Framing, symbols: list[str], news: int) -> dict[str, Any]:
        columns, rows = self.table(remembers=framing.remembers)
        return {
            "character": framing.character,
            "horizon": length_text(self._length),
            "remembers": "precedents" in columns,
            "neighbours": NEIGHBOURS,
            "columns": columns,
            "rows": {self._names[symbol]: rows[symbol] for symbol in symbols},
            "news": self._news[:news],
            "views": [
                {
                    "character": character,
                    "asset": self._names[symbol],
                    "score": f"{scores[symbol].value:+g}",
                    "reason": self._quote(scores[symbol].reason),
                }
                for symbol in symbols
                for character, scores in framing.views.items()
                if symbol in scores
            ],
        }

    def _cells(self, symbol: str, *, remembers: bool) -> list[str]:
        *moves, volatility = self._states[symbol]
        numbers = [*((move, "+z.1f") for move in moves), (math.exp(volatility), ".1f")]
        numbers += [(50 + 100 * self._recalled.get(symbol, math.nan), ".1f")] * remembers
        return ["?" if math.isnan(number) else format(number, form) for number, form in numbers]

    def _news_of(self, news: Sequence[NewsItem]) -> list[dict[str, Any]]:
        """The last sentiment reading, headlines on the panel's coins, and the rest. Each newest first."""
        known = [item for item in news if self.time - NEWS_SPAN < item.known_at <= self.time]
        known.sort(key=lambda item: (-item.known_at, item.text))
        readings = [item for item in known if item.kind == "sentiment"][:1]
        headlines = [item for item in known if item.kind == "headline"][:_HEADLINES_SEARCHED]
        tagged = sorted(((item, self._about(item)) for item in headlines), key=lambda pair: not pair[1])
        return [
            {"age": length_text(self.time - item.known_at), "about": about, "text": self._quote(item.text)}
            for item, about in [*((item, []) for item in readings), *tagged][: _NEWS_SHOWN[0]]
        ]

    def _about(self, item: NewsItem) -> list[str]:
        """The feed tags only the traded symbols, so the text is searched too."""
        names = self._names.items()
        return [name for each, name in names if each in item.symbols or mention_of(each).search(item.text)]

    def _quote(self, text: str) -> str:
        if self._anonymous:
            for symbol, name in self._names.items():
                text = mention_of(symbol).sub(name, text)
        return one_line(text, _LONGEST_HEADLINE)
