"""Amends a stored run of format 1 as it is opened. Its files are never changed."""

from collections.abc import Mapping
from typing import Any

from remem.settings.passwords import hide_secret_parameters

_HOLD_PARAMETERS = ("params", "grid", "values")
_OBEYED_ONLY_THEIR_OWN_LIMITS = ("hold", "sma", "rl")
_LIMITS = ("stop_loss", "min_hold_minutes", "cooldown_minutes", "daily_loss", "max_drawdown")


def amendments(number: int, record: Mapping[str, Any]) -> dict[str, Any]:
    """Fields of its `StoredRun`."""
    if record["format"] > 1:
        return {}
    return {
        "specification": _with_parameters_hidden(record["specification"]),
        "summary": _with_parameters_hidden(record["summary"]),
        "caveats": _caveats(number, record["summary"]),
        "corrections": _corrections(record["specification"]),
        "redefined": _redefined(number) if record["kind"] == "backtest" else {},
    }


def _with_parameters_hidden(value: Any) -> Any:
    """Fewer names counted as secret then."""
    if isinstance(value, list):
        return [*map(_with_parameters_hidden, value)]
    if not isinstance(value, dict):
        return value
    return {
        key: hide_secret_parameters(inner)
        if key in _HOLD_PARAMETERS and isinstance(inner, dict)
        else _with_parameters_hidden(inner)
        for key, inner in value.items()
    }


def _caveats(number: int, summary: Mapping[str, Any]) -> list[str]:
    """A halted run was measured to its last bar. Mending that takes the bars, which are not stored."""
    if not any("Trading halted" in each for each in summary["warnings"]):
        return []
    return [
        f"Run {number} halted, and was stored by a release that counted the idle time after a halt. Its "
        f"exposure, Sharpe ratio, yardstick and leads are thinned. "
        f"`remem runs repeat {number}` measures it anew."
    ]


def _redefined(number: int) -> dict[str, str]:
    sentence = (
        f"Run {number} was stored before round trips were recorded. Its win_rate and profit_factor are those "
        "of single sales, and cannot be compared with today's."
    )
    return dict.fromkeys(("win_rate", "profit_factor"), sentence)


def _corrections(specification: Mapping[str, Any]) -> dict[str, object]:
    """The settings were listed alike for all, whether or not a strategy obeyed them."""
    strategy, asked = specification["strategy"], specification["asked"]
    if strategy["kind"] != "built_in":
        return {"gate.keep_targets": True}
    if strategy["name"] not in _OBEYED_ONLY_THEIR_OWN_LIMITS:
        return {}
    off = {f"risk.{key}": 0.0 for key in _LIMITS if key not in asked["own_limits"]}
    if "max_symbol_exposure" not in asked["settings"].get("risk", {}):
        off["risk.max_symbol_exposure"] = 1.0
    return off | {"gate.band": 0.0, "gate.min_band": 0.0}
