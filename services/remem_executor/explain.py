"""Says in a sentence or two why a decision was made. Sizes are in per cent of equity."""

from remem.contracts.executor import Decision, Gate
from remem.money import plain, to_decimal

_WITHOUT_THE_GATE = {
    "stop_loss": "{Sold} {symbol}: the price {fell} through the stop-loss{at}.",
    "stop": "{Sold} {symbol}: the price {fell} to the strategy's stop{at}.",
    "trail": "{Sold} {symbol}: the price {fell} to the strategy's trailing stop{at}.",
    "take_profit": "{Sold} {symbol}: the price {rose} through the strategy's take-profit{at}.",
    "liquidation": "Liquidated {symbol}: the portfolio's equity fell to its maintenance margin.",
    "close_only": "{Sold} {symbol}. The strategy asked for the other side, which may not be opened now.",
    "halt_exit": "{Sold} {symbol}: the drawdown limit has halted trading.",
    "flatten": "{Sold} {symbol}: you asked to flatten the portfolio.",
    "manual_exit": "{Sold} {symbol}: you asked to close this position.",
    "symbol_removed": "{Sold} {symbol}: it is no longer among the symbols to trade.",
    "over_limit": "{Trimmed} {symbol}: the portfolio had grown past an exposure limit.",
    "delisted": "Closed {symbol} at its last price: it is delisted, or has had no bars for a week.",
    "redenominated": "Closed {symbol} at its last price: it came back from a hole as another coin.",
    "closed": "Closed {symbol} at its last price, as you asked.",
    "late": "Held {symbol}: this bar arrived too late to trade on.",
    "warming_up": "Held {symbol}: the strategy has no view yet, as when there are too few bars.",
    "no_model": "Held {symbol}: there is no trained model, so only the limits sell.",
    "model_silent": "Held {symbol}: its language model has given no signal. Status says why.",
    "awaits_agent": "Held {symbol}: its agent has sent no targets yet.",
    "strategy_failed": "Held {symbol}: the strategy is failing, so only the limits sell.",
    "order_resting": "Held {symbol}: its limit order is waiting for its price.",
    "not_traded": "Held {symbol}: it is no longer among the symbols to trade.",
}
_OF_A_LONG = {"Sold": "Sold", "Trimmed": "Trimmed", "fell": "fell", "rose": "rose"}
_OF_A_SHORT = {"Sold": "Bought back", "Trimmed": "Trimmed", "fell": "rose", "rose": "fell"}
_UNFILLED = {"BUY": "Ordered a purchase of", "SELL": "Ordered a sale of"}
_ORDER_FATES = {"expired": "The order expired unfilled.", "cancelled": "The order was cancelled unfilled."}
_LIMIT_ORDER_FATES = {"filled": "It has filled.", "cancelled": "It was replaced or cancelled unfilled."}
_INPUT_NAMES = {"strategy": "debate", "slow_memory": "slow memory"}
_MOVERS = {
    "network": "the network",
    "memory": "similar weeks",
    "verdict": "the characters' weekly view",
    "risk_forecast": "the risk forecast",
    "llm": "the language model",
}


def why(decision: Decision) -> str:
    fates = _ORDER_FATES | (_LIMIT_ORDER_FATES if decision.limit_price else {})
    sentences = [_cause(decision), fates.get(decision.order_status or "", "")]
    if decision.missing:
        missing = " or ".join(_INPUT_NAMES.get(name, name) for name in decision.missing)
        sentences.append(f"Decided without {missing} input.")
    return " ".join(filter(None, sentences))


def _percent(decision: Decision, weight: float) -> str:
    return f"{decision.as_shown(weight) / 10**decision.decimals:.{decision.decimals}f}%"


def _cause(decision: Decision) -> str:
    symbol, gate = decision.symbol, decision.gate
    ordered = _UNFILLED.get(decision.action) if decision.order_status != "filled" else None
    if decision.reason in _WITHOUT_THE_GATE:
        at = f" at {plain(to_decimal(decision.stop_price))}" if decision.stop_price else ""
        words = _OF_A_SHORT if decision.weight < 0 else _OF_A_LONG
        if ordered:
            words = words | {"Sold": ordered, "Trimmed": ordered}
        return _WITHOUT_THE_GATE[decision.reason].format(symbol=symbol, at=at, **words)
    position, target = _percent(decision, decision.weight), _percent(decision, decision.target_weight)
    gap = f"the position was {position} of equity and the target {target}"
    refusal = next((check for check in decision.checks if not check.passed), None)
    if refusal:
        return f"Held {symbol}, though {gap}. {refusal.detail}"
    verb = ordered or {"BUY": "Bought", "SELL": "Sold", "HOLD": "Held"}[decision.action]
    if decision.limit_price:
        limit = plain(to_decimal(decision.limit_price))
        verb = f"Placed a limit order at {limit} to {decision.action.lower()}"
    if gate is None:
        return f"{verb} {symbol}: {gap}, which the strategy had asked for earlier."
    if decision.reason == "tilt":
        return (
            f"{verb} {symbol}: {gap}. The policy had just tilted that target, expecting to gain "
            f"{gate.gain_bps / 1e4:.3%} of the amount moved, against a hurdle of {gate.hurdle_bps / 1e4:.3%}."
        )
    if decision.action == "HOLD":
        cause = "which is not worth a fee" if gate.band else "and the strategy asked for no new trade"
    elif decision.in_full or not decision.target:
        cause = "which the strategy had just asked for"
    else:
        cause = _beyond_the_band(decision, gate.band * decision.share)
    return " ".join(
        filter(
            None, [f"{verb} {symbol}: {gap}, {cause}.", _source(decision, gate), _lean(gate), _cut(decision)]
        )
    )


def _beyond_the_band(decision: Decision, band: float) -> str:
    """Most trades come as the position crosses the edge, where rounding can hide that it has."""
    gap = abs(decision.as_shown(decision.weight) - decision.as_shown(decision.target_weight))
    where = "outside" if gap > decision.as_shown(band) else "at the edge of"
    cause = f"{where} the no-trade band of ±{_percent(decision, band)}"
    if decision.planned_weight == decision.target_weight:
        return cause
    planned = _percent(decision, decision.planned_weight)
    return f"{cause}. To save fees it trades only to {planned}, halfway into the band"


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
    movers = [label for name, label in _MOVERS.items() if decision.as_shown(weights.get(name, 0))]
    trend = decision.slow.state["trend"]
    holding = _percent(decision, weights["rule"])
    rule = f"The slow trend stands at {trend:.0%}, for which the rule holds {holding}"
    listed = " and ".join(filter(None, [", ".join(movers[:-1]), *movers[-1:]]))
    return f"{rule}; that was moved by {listed}." if movers else f"{rule}."


def _lean(gate: Gate) -> str:
    if not gate.lean:
        return ""
    half, effect = ("better", "is raised") if gate.lean > 0 else ("worse", "is sold")
    return f"The network ranks it in the panel's {half} half, and its record pays, so the holding {effect}."


def _cut(decision: Decision) -> str:
    wanted = decision.wanted_weight
    is_cut = wanted is not None and abs(wanted) > abs(decision.target_weight) + 1e-4
    return f"An exposure limit cut the target from {_percent(decision, wanted or 0)}." if is_cut else ""
