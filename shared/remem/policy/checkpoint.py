"""A checkpoint is one safetensors file: the weights, and in its metadata a card that describes them."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import safetensors.numpy

from remem.contracts.common import Message
from remem.errors import UserError
from remem.home import write_atomically
from remem.policy.migrations import MIGRATIONS
from remem.policy.network import Weights
from remem.times import interval_name

_HEADER_LENGTH = 8
"""The file starts with the length of its JSON header, in so many bytes."""


class CheckpointKind(NamedTuple):
    key: str
    """Where in the metadata its card is."""
    strategy: str
    noun: str
    article: str
    command: str
    migrations: Sequence[Callable[[dict[str, Any], Weights], None]] = ()

    @property
    def format(self) -> int:
        return len(self.migrations) + 1


HYBRID = CheckpointKind("remem", "hybrid", "model", "a", "remem train", MIGRATIONS)
AGENT = CheckpointKind("remem_rl", "rl", "agent", "an", "remem train --strategy rl")


class _Unfit(Exception):
    """Says why, in words that follow the file's path."""


class Checkpoint(ABC):
    _kind: ClassVar[CheckpointKind]

    def save(self, path: Path) -> None:
        write_atomically(path, self.encoded)

    @cached_property
    def name(self) -> str:
        """The start of the file's SHA-256."""
        return hashlib.sha256(self.encoded).hexdigest()[:12]

    @cached_property
    def encoded(self) -> bytes:
        """The bytes of the checkpoint file."""
        card, weights = self._contents()
        tensors = {name: np.ascontiguousarray(each) for name, each in weights.items()}
        return safetensors.numpy.save(tensors, {self._kind.key: card.model_dump_json()})

    @abstractmethod
    def _contents(self) -> tuple[Message, Weights]: ...

    @classmethod
    def _load(cls, path: Path, interval: int, build: Callable[[dict[str, Any], Weights], Self]) -> Self:
        """Raises `UserError`, with the reason, if the file does not fit.

        `build` runs each network once, so that weights of the wrong shape fail here and not on a bar.
        """
        noun, remedy = cls._kind.noun, f"Train one with `{cls._kind.command}`."
        if not path.is_file():
            raise UserError(f"There is no {noun} at {path}. {remedy}")
        try:
            content = path.read_bytes()  # only once, since the trainer may replace it at any moment
            loaded = build(*_decode(content, cls._kind, interval))
        except _Unfit as reason:
            raise UserError(f"{path} {reason}. {remedy}") from None
        except OSError as error:
            raise UserError(f"Cannot read the {noun} {path}: {error.strerror}.") from None
        except (safetensors.SafetensorError, LookupError, TypeError, ValueError):
            raise UserError(
                f"{path} is damaged, or is no ReMem Trader {noun}. Only safetensors files are read. {remedy}"
            ) from None
        vars(loaded)["encoded"] = content  # so that it keeps its name, whichever release wrote it
        return loaded


def require_known(features: Iterable[str], known: Iterable[str]) -> None:
    if unknown := sorted(set(features).difference(known)):
        raise _Unfit(f"was trained on other features ({', '.join(unknown[:5])})")


def _decode(content: bytes, kind: CheckpointKind, interval: int) -> tuple[dict[str, Any], Weights]:
    weights = {name: each.astype(float) for name, each in safetensors.numpy.load(content).items()}
    card = _card_in(content, kind)
    if not 1 <= card["format"] <= kind.format:
        raise _Unfit(f"has format {card['format']}, and this release reads up to {kind.format}")
    for migrate in kind.migrations[card["format"] - 1 :]:
        migrate(card, weights)
        card["format"] += 1
    if card["interval"] != interval:
        trained, given = interval_name(card["interval"]), interval_name(interval)
        raise _Unfit(f"was trained on {trained} bars, and these are {given} bars")
    if not all(np.isfinite(each).all() for name, each in weights.items() if not name.endswith("mean")):
        raise _Unfit("holds weights that are not finite")
    return card, weights


def _card_in(content: bytes, kind: CheckpointKind) -> dict[str, Any]:
    length = int.from_bytes(content[:_HEADER_LENGTH], "little")
    metadata = json.loads(content[_HEADER_LENGTH : _HEADER_LENGTH + length])["__metadata__"]
    if (other := AGENT if kind is HYBRID else HYBRID).key in metadata:
        raise _Unfit(
            f"is {other.article} {other.noun} for the strategy {other.strategy}, so test it with --strategy "
            f"{other.strategy}. The strategy {kind.strategy} needs {kind.article} {kind.noun} of its own"
        )
    return dict(json.loads(metadata[kind.key]))
