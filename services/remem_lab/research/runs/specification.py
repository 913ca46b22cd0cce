"""All that went into a run, as JSON that holds no secret."""

import platform
import sys
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic_core import to_jsonable_python

from remem.market.candles import Candles
from remem.settings import Settings
from remem.settings.passwords import HIDDEN, SHORTEST_SECRET, hide_passwords, hide_secret_parameters
from remem.strategies.base import module_digests, parameters_of, secrets_of
from remem.strategies.model import Model
from remem.times import interval_name, iso
from remem_lab.backtest import periods
from remem_lab.backtest.backtesting import Backtest
from remem_lab.inputs.sources import Sources
from remem_lab.research.runs import digests

_UNREAD_SECTIONS = {
    "exchange",
    "news",
    "qdrant",
    "portfolios",
    "gateway",
    "notify",
    "redis",
    "services",
    "log",
}
"""No backtest reads these, but for the venue of perpetuals. What a portfolio's table says is in its plan."""


def specify(plan: Backtest, market: Sequence[Candles], sources: Sources) -> dict[str, Any]:
    """`asked` has what the user chose. `params` and `settings` have every value in effect."""
    asked = {
        "params": hide_secret_parameters(plan.params),
        "settings": _settings_tree(plan.settings, only_set=True),
        "own_limits": plan.own_limits,
        "llm": plan.llm,
        "from": None if plan.start is None else iso(plan.start),
        "to": None if plan.end is None else iso(plan.end),
    }
    market = periods.checked(market, plan.end)
    series = describe_series(plan, max(int(candles.known_at[-1]) for candles in market))
    funding = describe_funding(plan, market)
    return {
        "strategy": describe_strategy(plan),
        **configuration(plan),
        "asked": without_secrets(asked, plan.settings),
        "model": plan.model.name if plan.model else None,
        "data": describe_bars(market),
        "history": describe_bars(periods.between(plan.history, end=plan.end)),
        **({"series": series} if series else {}),
        **({"funding": funding} if funding else {}),
        "notes": {"count": len(plan.notes), "digest": digests.of_notes(plan.notes)},
        "sources": sources.as_json(),
        "product": {"version": version("remem-trader"), "code": digests.of_the_product()},
        "libraries": _libraries(),
    }


def configuration(plan: Backtest) -> dict[str, Any]:
    """A limit or a band that does not apply to the strategy is given as off."""
    in_effect = plan.settings.model_copy(update={"risk": plan.rules.risk, "gate": plan.rules.gate})
    values = {"params": parameters_of(plan.built), "settings": _settings_tree(in_effect)}
    return dict(without_secrets(values, plan.settings))


def fingerprints(plans: Sequence[Backtest]) -> list[str]:
    """A digest of each plan, to count distinct trials. Its checkpoint, modules, series and funding count."""
    of_funding = cache(digests.of_funding)

    def fingerprint(plan: Backtest) -> str:
        imports = module_digests(plan.built)
        strategy = [plan.name, strategy_digest(plan), imports, plan.llm, plan.model and plan.model.name]
        series = [*map(digests.of_series, plan.series.values()), *map(of_funding, plan.funding.values())]
        return digests.of_json(
            [*strategy, configuration(plan), sorted(plan.own_limits), *secrets_of(plan.built), *series]
        )

    return [*map(fingerprint, plans)]


def describe_strategy(plan: Backtest) -> dict[str, Any]:
    path = plan.source.path if plan.source else None
    return {
        "name": plan.name,
        "kind": "object" if plan.source is None else "file" if path else "built_in",
        "file": path and str(path),
        "digest": strategy_digest(plan),
        "imports": module_digests(plan.built),
    }


def strategy_code(plan: Backtest) -> bytes:
    """Empty for a built-in one, which the product's digest covers."""
    return plan.source.code if plan.source else digests.source_of(plan.strategy).encode()


def strategy_digest(plan: Backtest) -> str | None:
    """That of `model` is of its instructions, since their file may be edited."""
    code = plan.built.told.text.encode() if isinstance(plan.built, Model) else strategy_code(plan)
    return digests.digest([code]) if code else None


def describe_bars(market: Sequence[Candles]) -> dict[str, dict[str, Any]]:
    return {
        candles.symbol: {
            "interval": interval_name(candles.interval),
            "bars": len(candles),
            "from": iso(candles.open_time[0]),
            "to": iso(candles.open_time[-1] + candles.interval),
            "digest": digests.of_candles(candles),
        }
        for candles in market
    }


def describe_series(plan: Backtest, end: int) -> dict[str, dict[str, Any]]:
    """As far as they were known by `end`, so that a file may go on growing."""
    known = {name: series.until(end) for name, series in plan.series.items()}
    return {name: {"values": len(each), "digest": digests.of_series(each)} for name, each in known.items()}


def describe_funding(plan: Backtest, market: Sequence[Candles]) -> dict[str, dict[str, Any]]:
    """As far as each symbol's bars go, so that a file may go on growing."""
    ends = {candles.symbol: int(candles.known_at[-1]) for candles in market}
    return {
        symbol: {"values": count, "digest": digests.of_funding(funding, ends[symbol])}
        for symbol, funding in plan.funding.items()
        if (count := int(funding.times.searchsorted(ends.get(symbol, 0), "right")))
    }


def without_secrets(value: object, settings: Settings) -> Any:
    """As JSON, with the settings' secrets and the passwords of URLs hidden wherever they occur."""
    secrets = [each for each in settings.secrets() if len(each) >= SHORTEST_SECRET]

    def cleaned(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: cleaned(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return [*map(cleaned, item)]
        if not isinstance(item, str):
            return item
        return HIDDEN if any(secret in item for secret in secrets) else hide_passwords(item)

    return cleaned(to_jsonable_python(value, fallback=repr, inf_nan_mode="strings"))


def _settings_tree(settings: Settings, *, only_set: bool = False) -> dict[str, Any]:
    venue = {"exchange": {"venue": settings.exchange.venue}} if settings.exchange.is_futures else {}
    return venue | settings.model_dump(mode="json", exclude=_UNREAD_SECTIONS, exclude_unset=only_set)


def _libraries() -> dict[str, str]:
    """Those whose arithmetic can differ between releases. PyTorch counts only once something trains."""
    names: tuple[str, ...] = ("numpy", "torch")
    loaded = {name: str(sys.modules[name].__version__) for name in names if name in sys.modules}
    return {"python": platform.python_version(), **loaded}
