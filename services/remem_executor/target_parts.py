"""Splits a decision's target into the parts that it was summed from."""

from collections.abc import Mapping

from remem.contracts.executor import Decision, Gate


def target_parts(decision: Decision, gate: Gate, of_the_day: Mapping[str, float]) -> dict[str, float]:
    """`of_the_day` are those of the slow side. After a forced exit they sum to what the strategy wanted."""
    parts = dict(of_the_day) or {"prior" if decision.forecast else "strategy": gate.prior}
    if of_the_day and decision.forecast:
        parts["risk_forecast"] = gate.prior - sum(of_the_day.values())
    anchor = min(max(gate.prior + gate.say, 0), 1) if gate.say else gate.prior
    tilt = 0 if gate.level is None else gate.trust * (gate.level - anchor)
    cut = 0 if decision.sells_all else decision.target - anchor - tilt - gate.lean
    changes = {
        "llm": anchor - gate.prior,
        "tilt": tilt,
        "panel": gate.lean,
        "limits": cut if (cut if anchor >= 0 else -cut) < -2e-4 else 0,
    }
    parts |= {name: change for name, change in changes.items() if change}
    return {name: round(part, 6) for name, part in parts.items()}
