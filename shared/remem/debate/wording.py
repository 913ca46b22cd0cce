"""The fixed texts. None names a symbol, a date or a price, and each is embedded only once."""

from collections.abc import Iterable
from functools import cache

from remem.contracts.common import FIVE_ACTIONS, FiveAction
from remem.market.regime import REGIMES
from remem.settings.reasoning import Character

ADVICE: dict[FiveAction, str] = {
    "significantly_decrease": "Cut exposure sharply",
    "decrease": "Trim exposure",
    "hold": "Keep exposure as it is",
    "increase": "Add some exposure",
    "significantly_increase": "Add exposure boldly",
}


@cache
def verdict_text(action: FiveAction, regime: int, split: bool) -> str:
    accord = "The characters are divided" if split else "The characters broadly agree"
    return f"{ADVICE[action]}. The market is {REGIMES[regime]}. {accord}."


@cache
def call_text(regime: int, bullish: bool, right: bool) -> str:
    call = "add" if bullish else "cut"
    move = "rose" if bullish == right else "fell"
    moral = "That reading worked." if right else "Be less sure of that reading."
    return f"I chose to {call} in a {REGIMES[regime]} market, and the price {move} sharply. {moral}"


def query_text(character: Character, regime: int) -> str:
    """What a character asks its memory."""
    return f"The market is {REGIMES[regime]}. What matters: {character.focus}."


def fixed_texts(characters: Iterable[Character]) -> list[str]:
    regimes = range(len(REGIMES))
    verdicts = [verdict_text(a, r, split) for a in FIVE_ACTIONS for r in regimes for split in (False, True)]
    return verdicts + [query_text(character, regime) for character in characters for regime in regimes]
