"""What a fill on margin did to its position, in words."""

from remem.contracts.executor import FillEffect, Side

_WORDS: dict[FillEffect, str] = {
    "open": "opened a {towards}",
    "add": "added to a {towards}",
    "reduce": "reduced a {against}",
    "close": "closed a {against}",
    "flip": "flipped from {against} to {towards}",
}


def effect_in_words(side: Side, effect: FillEffect) -> str:
    """Such as "closed a short"."""
    towards, against = ("long", "short") if side == "BUY" else ("short", "long")
    return _WORDS[effect].format(towards=towards, against=against)
