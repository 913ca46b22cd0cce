"""A decision as sums: from the base holding to the target, and on to the order and the position after it.

Every figure is a fraction of equity, rounded as it is shown. Each change is the difference of two rounded
levels, so the sums hold to the last digit that a reader sees.
"""

from itertools import accumulate

from remem.contracts.common import Message
from remem.contracts.executor import Decision

Levels = list[tuple[str, float]]
"""For each step in order: its name, and the weight that it leaves."""

_STORED_ROUNDING = 5e-4
_ONLY_IF_THEY_MOVE = ("band", "funds", "unfilled", "fee")


class WaterfallStep(Message):
    name: str
    change: float
    level: float
    """After the change."""


class Band(Message):
    low: float
    high: float


class Waterfall(Message):
    decimals: int
    """Of a percentage. Every figure here is rounded to them."""
    to_target: list[WaterfallStep]
    """Their changes sum to `target`."""
    target: float
    position: float
    band: Band | None
    """The no-trade band, where it had a say."""
    to_order: list[WaterfallStep]
    """Their changes sum to `order`."""
    order: float
    """Above zero a purchase, and below a sale."""
    to_position: list[WaterfallStep]
    """With `position` and `order`, their changes sum to `position_after`."""
    position_after: float | None
    """At the decision's price and equity. None while the order is pending."""


def waterfall_of(decision: Decision) -> Waterfall:
    unit = 10.0 ** (decision.decimals + 2)

    def shown(weight: float, less: float = 0.0) -> float:
        return (decision.as_shown(weight) - decision.as_shown(less)) / unit

    def steps(start: float, levels: Levels) -> list[WaterfallStep]:
        befores = [start, *(level for _, level in levels)]
        every = [
            WaterfallStep(name=name, change=shown(level, less=before), level=shown(level))
            for (name, level), before in zip(levels, befores, strict=False)
        ]
        return [step for step in every if step.change or step.name not in _ONLY_IF_THEY_MOVE]

    target, to_position, band = decision.target_weight, _to_position(decision), _band_width(decision)
    after = to_position[-1][1] if to_position else decision.ordered_weight
    return Waterfall(
        decimals=decision.decimals,
        to_target=steps(0.0, _to_target(decision)),
        target=shown(target),
        position=shown(decision.weight),
        band=_on_its_side(target, shown(target, less=band), shown(target, less=-band)) if band else None,
        to_order=steps(decision.weight, _to_order(decision)),
        order=shown(decision.ordered_weight, less=decision.weight),
        to_position=steps(decision.ordered_weight, to_position),
        position_after=None if decision.order_status == "pending" else shown(after),
    )


def _on_its_side(target: float, low: float, high: float) -> Band:
    """A band does not reach across zero."""
    return Band(low=low, high=min(high, 0)) if target < 0 else Band(low=max(low, 0), high=high)


def _to_target(decision: Decision) -> Levels:
    if not (parts := _parts(decision)):
        return _without_a_view(decision)
    levels = [round(exposure * decision.share, 6) for exposure in accumulate(parts.values())]
    if decision.sells_all:
        return [*zip(parts, levels, strict=True), ("override", decision.target_weight)]
    # The parts were stored rounded. What that leaves over goes to the last one that moved the target.
    rest = decision.target_weight - levels[-1]
    if abs(rest) <= _STORED_ROUNDING * decision.share:
        levels = [decision.target_weight if level == levels[-1] else level for level in levels]
    return list(zip(parts, levels, strict=True))


def _without_a_view(decision: Decision) -> Levels:
    """The position stays, unless a limit sells or an earlier answer is yet to be filled."""
    if decision.override:
        cause = "override" if decision.sells_all else "limits"
        return [("position", decision.weight), (cause, decision.target_weight)]
    return [("position" if decision.target_weight == decision.weight else "strategy", decision.target_weight)]


def _parts(decision: Decision) -> dict[str, float]:
    """In the symbol's share. A step that could have moved the target is there even if it did not."""
    parts = dict(decision.parts)
    if not parts:
        return {}
    from_the_gate = {name: parts.pop(name, 0.0) for name in ("llm", "tilt", "panel", "limits")}
    if "prior" in parts and decision.forecast and (without := decision.without.get("memory")):
        memory = decision.forecast.prior - without.prior
        parts = {"prior": parts["prior"] - memory, "memory": memory}
    could_move = {
        "llm": bool(decision.forecast),
        "tilt": bool(decision.forecast),
        "panel": False,
        "limits": not decision.sells_all,
    }
    return parts | {name: part for name, part in from_the_gate.items() if part or could_move[name]}


def _to_order(decision: Decision) -> Levels:
    refused = any(not check.passed for check in decision.checks)
    return [
        ("gap", decision.target_weight),
        ("override" if decision.override == "over_limit" else "band", decision.planned_weight),
        ("refused" if refused else "funds", decision.ordered_weight),
    ]


def _to_position(decision: Decision) -> Levels:
    if decision.order_status in ("expired", "cancelled"):
        return [("unfilled", decision.weight)]
    if (fill := decision.fill) is None:
        return []
    part_filled = float(fill.quantity / (decision.order_quantity or fill.quantity))
    unfilled = (decision.ordered_weight - decision.weight) * (1 - part_filled)
    filled = decision.ordered_weight - unfilled
    paid_in_coin = fill.side == "BUY" and not decision.symbol.endswith(fill.fee_asset)
    fee = (filled - decision.weight) * float(fill.fee / fill.quantity) if paid_in_coin else 0.0
    return [("unfilled", filled), ("fee", filled - fee)]


def _band_width(decision: Decision) -> float:
    """Half the no-trade band's width. Zero for a tilt, a changed target, an exit or an override."""
    gate = decision.gate
    if gate is None or decision.override or decision.in_full or decision.reason == "tilt" or not gate.target:
        return 0.0
    left_outside = decision.reason == "in_band" and abs(gate.exposure - gate.target) > gate.band + 2e-4
    return 0.0 if left_outside else gate.band * decision.share
