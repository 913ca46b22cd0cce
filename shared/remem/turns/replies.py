"""A turn's reply: its schema, and how it is read. What cannot be taken as written is named, never dropped."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from remem.contracts.executor import Holdings
from remem.contracts.reasoning import ModelAnswer, ModelPosition
from remem.llm.loose_json import Fields, plain_name, plain_text
from remem.llm.prompts import Prompt, object_schema
from remem.llm.replies import names_in, objects_in, values_of
from remem.llm.scores import final_answer, number_in, scores_of
from remem.llm.speaker import with_symbols
from remem.portfolio.caps import gross_of
from remem.text import first_few, one_line

_ABOUT_POSITIONS = re.compile("positions", re.I)
_REASONS = ("rationale", "reason", "reasoning")
_KEYS = {"weight", "stoploss", "takeprofit", "asset", "symbol", "name", *_REASONS}
_NOTHING = ("", "none", "null", "0")
_ROUND_OFF = 1e-4
_LONGEST_RATIONALE, _LONGEST_NOTE, _MOST_MISTAKES, _LONGEST_SHOWN = 500, 600, 8, 30


class TurnPrompt(NamedTuple):
    """A prompt, with what its reply is read against."""

    prompt: Prompt
    closes: Mapping[str, float]
    """Of the symbols that it may trade."""
    coins: Sequence[str]
    """Those that it is asked to score."""
    holdings: Holdings


class _Mistake(ValueError):
    """Completes a sentence that starts with the asset's name."""


def reply_schema(assets: Sequence[str], coins: Sequence[str]) -> dict[str, Any]:
    """A strict schema can leave out no key, so null stands for one that is left out."""
    distance = {"anyOf": [{"type": "number"}, {"type": "null"}]}
    position = object_schema(
        rationale={"type": "string"}, weight={"type": "number"}, stop_loss=distance, take_profit=distance
    )
    perhaps = {"anyOf": [{"$ref": "#/$defs/position"}, {"type": "null"}]}
    scores = {"scores": object_schema(**{name: {"type": "number"} for name in coins})} if coins else {}
    reply = object_schema(
        positions=object_schema(**dict.fromkeys(assets, perhaps)), **scores, note={"type": "string"}
    )
    return reply | {"$defs": {"position": position}}


def read_answer(question: TurnPrompt, text: str) -> ModelAnswer | None:
    """None if the reply's final answer has no `positions`. Its texts name the real symbols."""
    prompt = question.prompt
    objects = final_answer(text, [*prompt.names.values()], _ABOUT_POSITIONS)
    if not (answer := [each for each in objects if "positions" in each]):
        return None
    if not all(isinstance(each, dict | list | None) for each in values_of(answer, "positions")):
        return None
    positions, mistakes = _positions(question, values_of(answer, "positions"))
    positions, too_much = _within_leverage(positions, question.holdings)
    said = scores_of(answer, [prompt.names[coin] for coin in question.coins])
    scores = {coin: said[prompt.names[coin]].value for coin in question.coins if prompt.names[coin] in said}
    unscored = ["You scored fewer than two assets, so you missed that round."] * (
        len(scores) < 2 <= len(question.coins)
    )
    return ModelAnswer(
        positions=positions,
        scores={} if unscored else scores,
        note=_words(values_of(answer, "note"), prompt, _LONGEST_NOTE),
        mistakes=[*too_much, *unscored, *mistakes][:_MOST_MISTAKES],
    )


def _positions(question: TurnPrompt, tables: list[Any]) -> tuple[list[ModelPosition], list[str]]:
    symbols = {plain_name(name): symbol for symbol, name in question.prompt.names.items()}
    by_asset: dict[str, list[Any]] = {}
    for name, given in _by_asset(tables):
        if given is not None:
            by_asset.setdefault(name, []).append(given)
    positions, mistakes = [], []
    for name, said in by_asset.items():
        if (symbol := symbols.get(name)) not in question.closes or symbol is None:
            mistakes.append(f"{symbol or _shown(name)} is none of the assets that you can trade.")
            continue
        given = [each if isinstance(each, dict) else {"weight": [each]} for each in said]
        try:
            positions.append(_position(symbol, given, question))
        except _Mistake as mistake:
            mistakes.append(f"{symbol} was left as it was: {mistake}.")
        if unknown := sorted({key[:_LONGEST_SHOWN] for each in given for key in each} - _KEYS):
            mistakes.append(
                f"A position has no key {first_few(unknown, 3)}, so that was not used for {symbol}."
            )
    return positions, mistakes


def _by_asset(tables: list[Any]) -> Iterator[tuple[str, Any]]:
    """From an object by name, or from a list of objects that each name their asset."""
    for table in tables:
        if isinstance(table, list):
            for each in objects_in(table):
                yield (names.pop() if len(names := names_in(each)) == 1 else ""), each
        elif table:
            yield from ((name, each) for name, values in table.items() for each in values)


def _position(symbol: str, given: list[Fields], question: TurnPrompt) -> ModelPosition:
    """One with a wrong exit is not taken at all, since it would be held without the exit that was meant."""
    weight, stop, take_profit = (_fraction(given, key) for key in ("weight", "stop_loss", "take_profit"))
    if weight is None:
        raise _Mistake("it had no weight")
    side = plain_text(values_of(given, "side", "action", "direction")).lower() if weight else ""
    if margin := question.holdings.margin:
        _require_a_signed_weight(weight, side, margin.max_leverage)
    else:
        _require_a_long(weight, side)
    if weight and abs(stop or 0) >= 1:
        worse = "below" if weight > 0 else "above"
        raise _Mistake(f"its stop_loss was no fraction below 1. Write 0.05 for 5% {worse} the price")
    if weight > 0 and not 0 <= (take_profit or 0) <= 1:
        raise _Mistake("its take_profit was no fraction from 0 to 1. Write 0.1 for 10% above the price")
    if weight < 0 and abs(take_profit or 0) >= 1:
        raise _Mistake("its take_profit was no fraction below 1. Write 0.1 for 10% below the price")
    return ModelPosition(
        symbol=symbol,
        weight=weight,
        stop_loss=abs(stop) if weight and stop else None,
        take_profit=abs(take_profit) if weight and take_profit else None,
        price=question.closes[symbol],
        rationale=_words(values_of(given, *_REASONS), question.prompt, _LONGEST_RATIONALE),
    )


def _require_a_long(weight: float, side: str) -> None:
    if weight < 0 or "short" in side:
        raise _Mistake("nothing can be sold short")
    if weight > 1:
        raise _Mistake(f"its weight was {weight:g}, and a weight is a fraction from 0 to 1")


def _require_a_signed_weight(weight: float, side: str, most: float) -> None:
    if any(word in side for word in (("short", "sell") if weight > 0 else ("long", "buy"))):
        raise _Mistake(
            f"its weight was {weight:g}, but its side said otherwise. A short's weight is negative"
        )
    if abs(weight) > most:
        raise _Mistake(f"its weight was {weight:g}, and a weight is a fraction from {-most:g} to {most:g}")


def _fraction(given: list[Fields], key: str) -> float | None:
    """None where it is not given. "5%" is 0.05."""
    numbers = set()
    for value in values_of(given, plain_name(key)):
        text = plain_text(value).strip().lower()
        if key != "weight" and text in _NOTHING:
            continue
        if (number := number_in(text.removesuffix("%"))) is None:
            raise _Mistake(f"its {key} was {_shown(value)}, which is no number")
        numbers.add(number / 100 if text.endswith("%") else number)
    if len(numbers) > 1:
        raise _Mistake(f"you gave it more than one {key}")
    return numbers.pop() if numbers else None


def _within_leverage(
    positions: list[ModelPosition], holdings: Holdings
) -> tuple[list[ModelPosition], list[str]]:
    """Where the sizes would add up to too much, all that is to be opened or added is cut by the same part.

    On margin, prices can carry the positions past the limit, and only raising them further is too much.
    """
    present = holdings.weights | holdings.unfilled
    most = max(holdings.margin.max_leverage, gross_of(holdings.weights)) if holdings.margin else 1
    total = gross_of(present | {each.symbol: each.weight for each in positions})
    raised = {each.symbol: _opened(present.get(each.symbol, 0), each.weight) for each in positions}
    if total <= most + _ROUND_OFF or not any(raised.values()):
        return positions, []
    cut = min((total - most) / gross_of(raised), 1)
    fitted = [
        each.model_copy(update={"weight": round(each.weight - cut * raised[each.symbol], 6) + 0.0})
        for each in positions
    ]
    summed, opened = (
        ("weights' sizes", "new or larger position") if holdings.margin else ("weights", "purchase")
    )
    too_much = f"With the positions that stayed, your {summed} added up to {total:.2f}."
    return fitted, [f"{too_much} Each {opened} was cut by {cut:.0%} to fit."]


def _opened(present: float, weight: float) -> float:
    """The part of that weight which is not held yet, with its sign. After a flip it is all of it."""
    kept = abs(present) if present * weight > 0 else 0
    return math.copysign(max(abs(weight) - kept, 0), weight)


def _words(values: list[Any], prompt: Prompt, longest: int) -> str:
    texts = [each for each in values if isinstance(each, str)]
    return with_symbols(one_line(texts[-1], longest), prompt) if texts else ""


def _shown(value: object) -> str:
    return f'"{one_line(str(value), _LONGEST_SHOWN)}"'
