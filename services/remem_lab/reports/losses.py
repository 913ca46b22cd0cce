"""The learning curves of a backtest's networks, as charts."""

from typing import Any

from remem.policy import Policy
from remem.policy.card import LearningCurve
from remem.times import iso

_TRAINING, _VALIDATION = "#2f6fde", "#d98a1f"


def loss_charts(policy: Policy | None) -> list[dict[str, Any]]:
    if policy is None:
        return []
    charts = []
    if fits := [fit.card for fit in policy.slow.fits if fit.network]:
        title = "The slow network's loss: minus the Sharpe ratio after costs, less that of the rule alone"
        lines = [
            line
            for card in fits
            for line in _lines(_from_the_start(card.losses), iso(card.cut)[:10], is_newest=card is fits[-1])
        ]
        charts.append(
            {"title": title, "format": "+.2f", "axis": "Step (earlier fits are faint)", "data": lines}
        )
    if (losses := policy.card.losses).training:
        title = "The fast network's loss: squared error over the outcomes' variance"
        charts.append(
            {"title": title, "format": ".3f", "axis": "Epoch", "data": _lines(losses, "", is_newest=True)}
        )
    return charts


def _from_the_start(losses: LearningCurve) -> LearningCurve:
    return LearningCurve(**{name: [round(loss - curve[0], 4) for loss in curve] for name, curve in losses})


def _lines(losses: LearningCurve, label: str, *, is_newest: bool) -> list[dict[str, Any]]:
    return [
        {
            "name": f"{name} {label}".strip(),
            "mode": "lines",
            "line": {"color": colour, "width": 2 if is_newest else 1},
            "opacity": 1 if is_newest else 0.35,
            "showlegend": is_newest,
            "x": list(range(len(curve))),
            "y": curve,
        }
        for (name, curve), colour in zip(losses, (_TRAINING, _VALIDATION), strict=True)
    ]
