"""A debate as it is kept, and as it is exported."""

import json
from collections.abc import Sequence

from remem.contracts.reasoning import Debate, Exchange, Opinion, Review, Vote
from remem.debate.protocol import Transcript
from remem.debate.reflection import judge
from remem.debate.speakers import LEVEL
from remem.times import iso

EXPORT_FORMAT = 1
SUPERSEDED = "It was not used: its portfolio or its model was changed meanwhile."
_ROLES = {"system": "system", "user": "prompt", "assistant": "reply"}


def debate_of(transcript: Transcript, debate_id: int, portfolio: str, boundary: int) -> Debate:
    agenda = transcript.agenda
    return Debate(
        id=debate_id,
        portfolio=portfolio,
        time=agenda.time,
        boundary=boundary,
        trigger=" and ".join(sorted({topic.trigger for topic in agenda.topics}, reverse=True)),
        symbols=[topic.symbol for topic in agenda.topics],
        speakers=sorted({each.speaker for each in transcript.results or transcript.opinions})
        or transcript.speakers,
        opinions=transcript.opinions,
        verdicts=[result.verdict for result in transcript.results],
        usage=transcript.usage,
        degraded=transcript.degraded,
        failure=_failure_of(transcript),
        answer=transcript.answer,
    )


def _failure_of(transcript: Transcript) -> str:
    if transcript.superseded:
        return SUPERSEDED
    if transcript.expired:
        return "The answer arrived after it had expired, and was not used."
    if transcript.results or transcript.model_spoke:
        return ""
    return (
        f"The model gave no answer: {transcript.failure}."
        if transcript.failure
        else "Nobody gave an opinion."
    )


def reviewed(debate: Debate, reviews: list[Review]) -> Debate:
    """With its reviews so far, and with each character's vote judged by them."""
    moves = {review.symbol: review.return_z for review in reviews}
    said: dict[tuple[str, str, str], list[Opinion]] = {}
    for opinion in debate.opinions:
        if opinion.action:
            said.setdefault((opinion.character, opinion.symbol, opinion.speaker), []).append(opinion)
    votes = [
        Vote(
            character=character,
            symbol=symbol,
            first_action=opinions[0].action,
            action=opinions[-1].action,
            changed_mind=opinions[0].action != opinions[-1].action,
            right=judge(LEVEL[opinions[-1].action], moves.get(symbol, 0.0)),
        )
        for (character, symbol, _), opinions in said.items()
    ]
    return debate.model_copy(update={"reviews": reviews, "votes": votes})


def export_line(debate: Debate, exchanges: Sequence[Exchange]) -> str:
    """Replies that could not be used are kept apart, so that nobody fine-tunes on them."""
    facts = debate.model_dump(
        mode="json", exclude={"boundary", "compacted", *["answer"] * (not debate.answer)}
    )
    facts["time"] = iso(debate.time)
    for review in facts["reviews"]:
        review["known_at"] = iso(review["known_at"])
    facts["exchanges"] = [_as_chat(each) for each in exchanges if not each.fault]
    facts["unusable_exchanges"] = [_as_chat(each) for each in exchanges if each.fault]
    return json.dumps({"format": EXPORT_FORMAT, **facts})


def _as_chat(exchange: Exchange) -> dict[str, object]:
    """Its words as chat messages, the form that fine-tuning tools read."""
    fields = exchange.model_dump()
    messages = [{"role": role, "content": fields.pop(key)} for role, key in _ROLES.items()]
    return fields | {"messages": messages}
