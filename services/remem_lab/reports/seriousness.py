"""Orders warnings by how much they matter, and sums up the minor ones.

A warning is plain text, in JSON and in stored runs, so its kind is told from its words. One of no known kind
is ordinary: it is never folded away.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

Source = TypeVar("Source")

_SERIOUS = (
    r"are made up, so this says nothing",
    r"failed, and (is|are) left out",
    r"so (the|its) result is flattered",
    r"may know what came next",
    r"account was liquidated",
    r"counted the idle time after a halt",
    r"runs cover different periods",
    r"Trading halted|had halted in the periods",
    r"(never|hardly) traded|a few chance draws",
    r"If that is a (split|redenomination)",
    r"was assumed for (?!under 1%)",
    r"learnt from embeddings by",
    r"cut the strategy's target",
)
"""The figures cannot be taken as they stand. The worst comes first."""
_MINOR = {
    "trades that a limit put off or trimmed": r"put off an? |past a cap was trimmed|A flip only closed",
    "redenominations that were allowed for": r"That is not counted as a gain",
    "symbols whose bars end early": r"though others go on\. It counts as delisted",
    "holes in the bars": r"holes? in the test period(?!.*carried through)",
    "a little assumed funding": r"was assumed for under 1%",
    "a model's assumed prices": r"reckoned at assumed prices",
}
"""By the words that sum them up."""
_NUMBERS = r"[-+]?[0-9][0-9,.]*( times)?|once"


class Graded(NamedTuple):
    serious: list[str]
    ordinary: list[str]
    minor: list[str]

    @property
    def minor_in_brief(self) -> str:
        """Without a full stop."""
        counts = Counter(filter(None, map(_minor_kind, self.minor)))
        kinds = ", ".join(f"{kind} ({count})" if len(counts) > 1 else kind for kind, count in counts.items())
        return f"{len(self.minor)} minor warning{'s' * (len(self.minor) > 1)}: {kinds}"


def graded(warnings: Iterable[str]) -> Graded:
    found = Graded([], [], [])
    for warning in sorted(warnings, key=_place):
        if _place(warning) < len(_SERIOUS):
            found.serious.append(warning)
        elif _minor_kind(warning):
            found.minor.append(warning)
        else:
            found.ordinary.append(warning)
    return found


def most_serious_first(warnings: Iterable[str]) -> list[str]:
    return [warning for grade in graded(warnings) for warning in grade]


def alike(warnings: Mapping[Source, Iterable[str]]) -> list[dict[Source, str]]:
    """Group the warnings of folds or portfolios that differ only in their numbers."""
    kinds = defaultdict[tuple[str, int], dict[Source, str]](dict)
    for source, own in warnings.items():
        seen = Counter[str]()
        for warning in own:
            seen[words := re.sub(_NUMBERS, "", warning)] += 1
            kinds[words, seen[words]][source] = warning
    return list(kinds.values())


def _place(warning: str) -> int:
    return next((place for place, kind in enumerate(_SERIOUS) if re.search(kind, warning)), len(_SERIOUS))


def _minor_kind(warning: str) -> str | None:
    return next((name for name, kind in _MINOR.items() if re.search(kind, warning)), None)
