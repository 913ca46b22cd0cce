"""Says why a symbol has no timely decision, as far as the gateway can tell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from remem.contracts.common import Health, Message
from remem.contracts.feed import MarketInfo
from remem.times import iso
from remem_gateway.health.watchdog import Heard


class Undecided(Message):
    symbol: str
    last_decision_time: int | None
    """Of its last timely decision."""
    reason: str


@dataclass(frozen=True)
class Symptoms:
    """A service that does not answer has no health here."""

    healths: Mapping[str, Health]
    market: MarketInfo | None
    bars_are_waiting: bool
    """The feed holds bars of the symbol that the executor has not decided."""


def explain(symbol: str, heard: Heard, symptoms: Symptoms) -> Undecided:
    return Undecided(symbol=symbol, last_decision_time=heard.timely, reason=_reason(symbol, heard, symptoms))


def _reason(symbol: str, heard: Heard, symptoms: Symptoms) -> str:
    for name in ("feed", "executor"):
        if name not in symptoms.healths:
            return f"the {name} service does not answer"
        if (phase := symptoms.healths[name].phase) != "trading":
            return f"the {name} service is {'waiting for a checkpoint' if phase == 'training' else phase}"
    if any(health.holds_up_replay for health in symptoms.healths.values()):
        return "the replay waits for a server"
    instrument = symptoms.market.instruments.get(symbol) if symptoms.market else None
    if instrument and instrument.status != "TRADING":
        return f"the exchange lists it as {instrument.status}"
    if symptoms.bars_are_waiting:
        return "the feed has the bars, but the executor has not decided them"
    if heard.latest != heard.timely:
        return "the last bars reached the executor too late, or a clock is wrong"
    return "no bars are coming from the exchange, or a clock is wrong"


def sentences(undecided: Sequence[Undecided]) -> Iterator[str]:
    """One for all the symbols that share a time and a reason."""
    groups: dict[tuple[int | None, str], list[str]] = {}
    for each in undecided:
        groups.setdefault((each.last_decision_time, each.reason), []).append(each.symbol)
    for (time, reason), symbols in groups.items():
        since = f"since {iso(time)}" if time else "yet"
        yield f"No timely decision on {', '.join(symbols)} {since}: {reason}."
