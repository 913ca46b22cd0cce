"""A made-up moment with something in every part of a prompt, to try a template or a model on."""

from dataclasses import replace

import numpy as np

from remem.contracts.executor import Holdings
from remem.contracts.memory import (
    RECALL_FEATURES,
    SLOW_RECALL_FEATURES,
    Briefing,
    Kind,
    Memory,
    PrecedentSummary,
)
from remem.debate.evidence import BLANK
from remem.debate.protocol import Agenda, Discussion, Transcript
from remem.debate.schedule import SCHEDULE
from remem.debate.speakers import Case, Charts, PastCall, Speaker, Standpoint, Topic, Turn
from remem.market.candles import Candles
from remem.market.slow import SLOW_FEATURES
from remem.market.state import FEATURES
from remem.market.timescale import Timescale
from remem.settings.reasoning import Character, DebateSettings
from remem.times import DAY, HOUR

SYMBOL = "DEMOUSDT"
NOW = 1_000 * DAY
_CLOSE = 120.0


def sample_turns(character: Character, timescale: Timescale, *, in_charge: bool) -> list[Turn]:
    """One of each round."""
    topic, briefing = sample_topic(), sample_briefing()
    standpoint = sample_standpoint(timescale, in_charge=in_charge)
    outcomes = ["I chose to increase in a calm and rising market. The price then moved +0.8 deviations."]
    first = Turn(character, "", 1.0, NOW, 1, [Case(topic, briefing)], outcomes, standpoint)
    heard = [first.opinion(SYMBOL, "increase", 0.6, "The trend is steady.")]
    return [first, Turn(character, "", 1.0, NOW, 2, [Case(topic, briefing, heard)], (), standpoint)]


def in_another_market(turn: Turn) -> Turn:
    """The same, but for every price, reading, precedent and headline."""
    topic = Topic(SYMBOL, SCHEDULE, _CLOSE / 2, [-0.7] * len(FEATURES), 0, 0.03, [0.2] * len(SLOW_FEATURES))
    charts = Charts(_rising(HOUR, 40), _rising(DAY, 40))
    case = replace(turn.cases[0], topic=replace(topic, charts=charts), briefing=BLANK)
    return replace(turn, cases=[case])


async def sample_debate(settings: DebateSettings, timescale: Timescale, speaker: Speaker) -> Transcript:
    topic, standpoint = sample_topic(), sample_standpoint(timescale, in_charge=True)
    briefings = {(character.name, SYMBOL): sample_briefing() for character in settings.characters}
    transcript = Transcript(Agenda(NOW, [topic]))
    await Discussion(settings, speaker, briefings, lambda *_: 1.0, {}, transcript, standpoint).hold([topic])
    return transcript


def sample_topic() -> Topic:
    charts = Charts(_rising(HOUR, 60), _rising(DAY, 200))
    return Topic(SYMBOL, SCHEDULE, _CLOSE, [0.3] * len(FEATURES), 2, 0.01, [0.6] * len(SLOW_FEATURES), charts)


def sample_briefing() -> Briefing:
    memories = [
        _memory(1, "headline", "Exchanges report steady inflows.", []),
        _memory(2, "headline", "A network upgrade goes live.", [SYMBOL]),
        _memory(
            3, "episode", "The market was calm and rising. Then the price rose 0.6 deviations.", [SYMBOL]
        ),
    ]
    return Briefing(
        precedents=PrecedentSummary(features=[0.55] * len(RECALL_FEATURES), ids=[3]),
        slow_precedents=PrecedentSummary(features=[0.55] * len(SLOW_RECALL_FEATURES), ids=[]),
        memories=memories,
    )


def sample_standpoint(timescale: Timescale, *, in_charge: bool) -> Standpoint:
    past_calls = {SYMBOL: [PastCall(NOW - DAY, 118.0, "increase", {})]}
    if not in_charge:
        return Standpoint(timescale.horizon, [SYMBOL], past_calls)
    holdings = Holdings(
        time=NOW, net_return=0.004, drawdown=0.001, weights={SYMBOL: 0.25}, entry_prices={SYMBOL: 118.0}
    )
    return Standpoint(timescale.horizon, [SYMBOL], past_calls, {SYMBOL: 0.25}, holdings)


def _rising(interval: int, count: int) -> Candles:
    ago = np.arange(count)[::-1]
    close = _CLOSE * np.exp(np.sqrt(interval / DAY) * (0.02 * np.sin(ago) - 0.003 * ago))
    times = NOW - interval * (ago + 1)
    return Candles(SYMBOL, interval, times, close, close * 1.002, close * 0.998, close, np.ones(count))


def _memory(number: int, kind: Kind, text: str, symbols: list[str]) -> Memory:
    time = NOW - number * HOUR
    return Memory(
        id=number,
        kind=kind,
        layer="short",
        time=time,
        known_at=time,
        text=text,
        importance=40,
        symbols=symbols,
    )
