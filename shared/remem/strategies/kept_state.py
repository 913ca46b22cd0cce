"""What a strategy assigns to itself: written down after an answer, and given back after a restart."""

import copy
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

from remem.strategies.answers import StrategyError
from remem.strategies.plain_data import NotPlain, PlainWriter, TooManyValues, decoded

MOST_BYTES = 1_000_000


class KeptState:
    """Only what differs from a new instance is state. The rest is made again when the strategy is."""

    def __init__(self, strategy: object, parameters: Collection[str]) -> None:
        """Make it before the strategy is first asked."""
        self._strategy, self._attributes = strategy, vars(strategy)
        self._parameters = {name: self._attributes[name] for name in parameters if name in self._attributes}
        self._initial: dict[str, object] = {}
        for name, value in self._attributes.items():
            with suppress(NotPlain):
                self._initial[name] = decoded(PlainWriter().encoded(value))

    def written(self) -> tuple[str, tuple[str, ...]]:
        """The state as text, and the names of the attributes that it cannot hold."""
        encoder, changed, forgotten = PlainWriter(MOST_BYTES // 2), {}, []
        for name, value in self._attributes.items():
            if name in self._initial and _is_equal(value, self._initial[name]):
                continue
            try:
                changed[name] = encoder.encoded(value)
            except NotPlain:
                if value is not self._parameters.get(name):
                    forgotten.append(name)
            except TooManyValues:
                raise self._too_large(name) from None
        deleted = [name for name in self._initial if name not in self._attributes]
        text = json.dumps([changed, deleted], separators=(",", ":")) if changed or deleted else ""
        if len(text) > MOST_BYTES:
            raise self._too_large(max(changed, key=lambda name: len(json.dumps(changed[name]))))
        return text, tuple(forgotten)

    def restore(self, text: str) -> None:
        """Put the plain attributes back as they were in `text`. The others stay as they are."""
        changed, deleted = json.loads(text) if text else ({}, [])
        for name, value in list(self._attributes.items()):
            is_as_new = name in self._initial and _is_equal(value, self._initial[name])
            if not is_as_new and _is_plain(value):
                del self._attributes[name]
        for name, value in self._initial.items():
            if name in deleted:
                self._attributes.pop(name, None)
            elif name not in self._attributes:
                self._attributes[name] = copy.deepcopy(value)
        self._attributes.update({name: decoded(value) for name, value in changed.items()})

    @contextmanager
    def untouched(self) -> Iterator[None]:
        """Whatever is assigned or changed on the strategy within this is done to copies, and lost."""
        originals = dict(self._attributes)
        self._attributes.update(copies_of(originals, self._strategy, self._strategy))
        try:
            yield
        finally:
            self._attributes.clear()
            self._attributes.update(originals)

    def _too_large(self, name: str) -> StrategyError:
        return StrategyError(
            f"{type(self._strategy).__name__} keeps over {MOST_BYTES // 10**6} MB on self, with self.{name}. "
            "Keep only the latest values, and load what never changes in __init__."
        )


def copies_of(attributes: Mapping[str, object], owner: object, new_owner: object) -> dict[str, object]:
    """Deep copies. What cannot be copied, such as a connection, is shared."""
    copies, memo = dict(attributes), {id(owner): new_owner}
    for name, value in attributes.items():
        with suppress(Exception):
            trial = dict(memo)
            copies[name], memo = copy.deepcopy(value, trial), trial
    return copies


def _is_plain(value: object) -> bool:
    try:
        with suppress(TooManyValues):
            PlainWriter(MOST_BYTES).encoded(value)
    except NotPlain:
        return False
    return True


def _is_equal(value: object, initial: object) -> bool:
    try:
        return value is initial or (type(value) is type(initial) and value == initial)
    except (ValueError, TypeError):  # it now holds an array or a frame
        return False
