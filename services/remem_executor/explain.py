"""Says in a sentence or two why a decision was made."""

from remem.contracts.executor import Decision, Gate

_WITHOUT_THE_GATE = {
    "stop_loss": "Sold {symbol}: the price fell through the stop-loss.",
    "halt_exit": "Sold {symbol}: the drawdown limit has halted trading.",
    "flatten": "Sold {symbol}: you asked to flatten the portfolio.",
    "symbol_removed": "Sold {symbol}: it is no longer among the symbols to trade.",
    "over_limit": "Trimmed {symbol}: the portfolio had grown past an exposure limit.",
    "late": "Held {symbol}: this bar arrived too late to trade on.",
    "warming_up": "Held {symbol}: there are too few recent bars to describe its market.",
    "not_traded": "Held {symbol}: it is no longer among the symbols to trade.",
}


def why(decision: Decision) -> str:
    sentences = [_cause(decision)]
    if decision.order_status == "expired":
        sentences.append("The order expired unfilled.")
    if decision.missing:
        sentences.append(f"Decided without {' or '.join(decision.missing)} input.")
    return " ".join(sentences)


def _cause(decision: Decision) -> str:
    symbol, gate = decision.symbol, decision.gate
    if decision.reason in _WITHOUT_THE_GATE:
        return _WITHOUT_THE_GATE[decision.reason].format(symbol=symbol)
    gap = f"the position was {decision.exposure:.0%} of its allotment and the target {decision.target:.0%}"
    refusal = next((check for check in decision.checks if not check.passed), None)
    if refusal or gate is None:
        return f"Held {symbol}, though {gap}. {refusal.detail if refusal else ''}".rstrip()
    if decision.action == "HOLD":
        return f"Held {symbol}: {gap}, too close to be worth a fee. {_target(gate)}"
    verb = "Bought" if decision.action == "BUY" else "Sold"
    if decision.reason == "tilt":
        return (
            f"{verb} {symbol}: the policy expected to gain {gate.gain_bps:.0f} bp by moving to "
            f"{decision.target:.0%}, more than the cost hurdle of {gate.hurdle_bps:.0f} bp."
        )
    return f"{verb} {symbol}: {gap}, outside the no-trade band of ±{gate.band:.0%}. {_target(gate)}"


def _target(gate: Gate) -> str:
    if gate.level is not None:
        return f"The target follows the policy's last call to clear the cost hurdle: {gate.level:.0%}."
    said = f", moved {gate.say:+.0%} by the debate" if abs(gate.say) >= 0.005 else ""
    direction = (
        "no view on direction has cleared the cost hurdle"
        if gate.trust
        else "the policy showed no edge on direction in validation, so it takes no view"
    )
    return f"The target comes from the risk forecast{said}; {direction}."
