"""A language model's part in a result, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

_RIVALS = {"lead_over_constant": "a constant holding", "lead_over_rules": "the rules, at the same exposure"}


def llm_sentences(llm: Mapping[str, Any]) -> str:
    did = "took {debates:,} turns" if "with_mistakes" in llm else "held {debates:,} debates"
    sentences = [
        f"{llm['model']} {did.format(**llm)}, "
        + "in {calls:,} calls and {replayed:,} recorded replies; "
        "{unusable:,} of {replies:,} could not be used. Its bill is ${bill_usd:,.2f}, "
        "of which this run spent ${cost_usd:,.2f}.".format(**llm)
    ]
    if llm["judged"]:
        sentences.append(
            "Of {judged:,} signals that could be judged, {hit_rate:.0%} were right, against {chance:.0%} "
            "by chance".format(**llm)
            + _judged(llm["hit_rate_lead_interval"])
        )
    for key, rival in _RIVALS.items():
        if lead := llm.get(key):
            sentences.append(
                f"After its bill, its lead over {rival} is {lead['value']:+.2%}{_judged(lead['interval'])}"
            )
    return " ".join(sentences)


def _judged(interval: Sequence[float] | None) -> str:
    if interval is None:
        return ": too early to tell."
    low, high = interval
    finding = (
        "better than luck explains" if low > 0 else "worse than luck explains" if high < 0 else "within luck"
    )
    return f" (95% interval of the lead: {low:+.1%} to {high:+.1%}): {finding}."
