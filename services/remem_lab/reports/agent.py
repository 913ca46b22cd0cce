"""How an agent's training went."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from remem.policy.rl.agent import Agent
from remem_lab.reports.tables import ReportTable

_COLUMNS = {
    "steps": ("Steps", ","),
    "reward_bps": ("Reward, bp", "+.3f"),
    "policy_loss": ("Policy loss", ".4f"),
    "value_loss": ("Value loss", ".3f"),
    "entropy": ("Entropy", ".3f"),
    "approx_kl": ("KL", ".4f"),
    "clip_fraction": ("Clipped", ".1%"),
    "explained_variance": ("Explained", ".1%"),
}
_MOST_ROWS = 10
_CHARTS = {
    "reward_bps": "The agent's reward in training, in basis points a bar",
    "entropy": "The entropy of its actions: 1.10 is choosing at random",
    "value_loss": "Its critic's loss",
    "approx_kl": "How far each update moved it: the KL divergence",
}


def updates_table(updates: Sequence[Mapping[str, float]]) -> ReportTable:
    """A table of evenly spaced updates, including the first and the last."""
    shown = np.linspace(0, len(updates) - 1, min(len(updates), _MOST_ROWS)).round().astype(int)
    rows = [[format(updates[row][key], style) for key, (_, style) in _COLUMNS.items()] for row in shown]
    return ReportTable("PPO's updates", [title for title, _ in _COLUMNS.values()], rows)


def update_charts(agent: Agent | None) -> list[dict[str, Any]]:
    if agent is None:
        return []
    updates = agent.card.updates
    line = {"mode": "lines", "line": {"color": "#2f6fde"}, "x": [each.steps for each in updates]}
    return [
        {
            "title": title,
            "format": ".3~f",
            "axis": "Steps",
            "data": [line | {"name": key, "y": [getattr(each, key) for each in updates]}],
        }
        for key, title in _CHARTS.items()
    ]
