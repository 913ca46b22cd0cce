"""Says in a sentence or two why a decision was made. Sizes are in per cent of equity."""

from remem.contracts.executor import Decision, Gate

_WITHOUT_THE_GATE = {
    "stop_loss": "Sold {symbol}: the price fell through the stop-loss.",
    "halt_exit": "Sold {symbol}: the drawdown limit has halted trading.",
    "flatten": "Sold {symbol}: you asked to flatten the portfolio.",
    "symbol_removed": "Sold {symbol}: it is no longer among the symbols to trade.",
    "over_limit": "Trimmed {symbol}: the portfolio had grown past an exposure limit.",
    "delisted": "Closed {symbol} at its last price: it has had no bars for a week.",
    "redenominated": "Closed {symbol} at its last price: it came back from a hole as another coin.",
    "closed": "Closed {symbol} at its last price, as you asked.",
    "late": "Held {symbol}: this bar arrived too late to trade on.",
    "warming_up": "Held {symbol}: the strategy has no view yet, as when there are too few bars.",
    "no_model": "Held {symbol}: there is no trained model, so only stops and limits trade.",
    "model_silent": "Held {symbol}: its language model has given no verdict. Status says why.",
    "strategy_failed": "Held {symbol}: the strategy is failing, so only stops and limits trade.",
    "not_traded": "Held {symbol}: it is no longer among the symbols to trade.",
}
_ORDER_FATES = {"expired": "The order expired unfilled.", "cancelled": "You cancelled the order."}
_INPUT_NAMES = {"strategy": "verdict", "slow_memory": "slow memory"}
_MOVERS = {
    "network": "the network",
    "memory": "similar weeks",
    "verdict": "the verdict",
    "risk_forecast": "the risk forecast",
    "llm": "the language model",
}


def why(decision: Decision, *, in_full: bool) -> str:
    """`in_full`: its order traded a changed target all the way."""
    sentences = [_cause(decision, in_full), _ORDER_FATES.get(decision.order_status or "", "")]
    if decision.missing:
        missing = " or ".join(_INPUT_NAMES.get(name, name) for name in decision.missing)
        sentences.append(f"Decided without {missing} input.")
    return " ".join(filter(None, sentences))


def _cause(decision: Decision, in_full: bool) -> str:
    symbol, gate = decision.symbol, decision.gate
    if decision.reason in _WITHOUT_THE_GATE:
        return _WITHOUT_THE_GATE[decision.reason].format(symbol=symbol)
    gap = f"the position was {decision.weight:.2%} of equity and the target {decision.target_weight:.2%}"
    refusal = next((check for check in decision.checks if not check.passed), None)
    if refusal or gate is None:
        return f"Held {symbol}, though {gap}. {refusal.detail if refusal else ''}".rstrip()
    verb = {"BUY": "Bought", "SELL": "Sold", "HOLD": "Held"}[decision.action]
    if decision.reason == "tilt":
        return (
            f"{verb} {symbol}: the policy expected to gain {gate.gain_bps:.0f} bp by moving to "
            f"{decision.target_weight:.2%} of equity, more than the cost hurdle of {gate.hurdle_bps:.0f} bp."
        )
    if decision.action == "HOLD":
        cause = "which is not worth a fee"
    elif in_full or not decision.target:
        cause = "which had changed"
    else:
        cause = f"outside the no-trade band of ±{gate.band * decision.share:.2%}"
    return " ".join(
        filter(None, [f"{verb} {symbol}: {gap}, {cause}.", _source(decision, gate), _cut(decision)])
    )


def _source(decision: Decision, gate: Gate) -> str:
    if decision.forecast is None:
        note = f"The strategy says: {decision.note.rstrip('.')}." if decision.note else ""
        return _slow_source(decision) or note
    if gate.level is not None:
        level = gate.level * decision.share
        return f"The target follows the policy's last call to clear the cost hurdle: {level:.2%}."
    if decision.slow:
        return _slow_source(decision)
    said = f", moved {gate.say * decision.share:+.2%} by the debate" if abs(gate.say) >= 0.005 else ""
    direction = (
        "no view on direction has cleared the cost hurdle"
        if gate.trust
        else "the policy showed no edge on direction in validation, so it takes no view"
    )
    note = f" {decision.note}." if decision.note else ""
    return f"The target comes from the risk forecast{said}; {direction}.{note}"


def _slow_source(decision: Decision) -> str:
    if not decision.slow:
        return ""
    weights = {name: part * decision.share for name, part in decision.parts.items()}
    moves = [
        f"{label} {weights[name]:+.2%}"
        for name, label in _MOVERS.items()
        if abs(weights.get(name, 0)) >= 5e-5
    ]
    trend = decision.slow.state["trend"]
    rule = f"The slow trend stands at {trend:.0%}, for which the rule holds {weights['rule']:.2%}"
    return f"{rule}; then {', '.join(moves)}." if moves else f"{rule}."


def _cut(decision: Decision) -> str:
    wanted = decision.wanted_weight
    is_cut = wanted is not None and wanted > decision.target_weight + 1e-4
    return f"An exposure limit cut it from {wanted:.2%}." if is_cut else ""
