"""What a language model is asked: a template filled with a turn's facts, within a limit of tokens."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

from remem.contracts.common import FIVE_ACTIONS
from remem.debate.speakers import Turn
from remem.llm.facts import DETAILS, Facts, Setting
from remem.llm.provider import Request, estimate_tokens
from remem.llm.templates import PromptTemplate, TemplateFailed

MOST_SYMBOLS = 20
"""More would not fit in one reply."""
TRIES = 2
REMINDER = "\n\nYour last reply could not be used. Answer briefly, with the JSON object alone."


class Prompt(NamedTuple):
    request: Request
    names: dict[str, str]
    """By symbol, for those that it asks about."""
    memory_ids: list[int]

    @classmethod
    def blank(cls, model: str) -> Self:
        """Stands for one that could not be written."""
        return cls(Request(model, "", "", {}), {}, [])


def attempts_at(request: Request) -> list[Request]:
    """What is sent in turn, until a reply can be used."""
    return [request._replace(prompt=request.prompt + REMINDER * attempt) for attempt in range(TRIES)]


def prompt_for(
    turn: Turn, model: str, template: PromptTemplate, setting: Setting, most_tokens: int
) -> Prompt:
    """The fullest that fits, with room for the reminder. Raises `TemplateFailed`."""
    for facts in _ever_shorter(turn, setting):
        system, prompt = template.render(facts.variables)
        if (tokens := estimate_tokens(system, prompt, REMINDER)) <= most_tokens:
            request = Request(model, system, prompt, reply_schema(list(facts.names.values())))
            return Prompt(request, facts.names, facts.memory_ids)
    raise TemplateFailed(
        f"Its shortest prompt takes {tokens:,} tokens. Raise max_prompt_tokens, or shorten the template."
    )


def _ever_shorter(turn: Turn, setting: Setting) -> Iterator[Facts]:
    cases = turn.cases[:MOST_SYMBOLS]
    for detail in DETAILS:
        yield Facts(replace(turn, cases=cases), setting, detail)
    for count in range(len(cases) - 1, 0, -1):
        yield Facts(replace(turn, cases=cases[:count]), setting, DETAILS[-1])


def reply_schema(names: list[str]) -> dict[str, Any]:
    """Only keywords that Gemini and OpenAI's strict mode both take. The reader trims what is too long."""
    opinion = object_schema(
        rationale={"type": "string"},
        action={"type": "string", "enum": list(FIVE_ACTIONS)},
        confidence={"type": "number", "enum": [step / 10 for step in range(11)]},
        cited={"type": "array", "items": {"type": "integer"}},
        feedback={"type": "string"},
    )
    opinions = object_schema(**{name: {"$ref": "#/$defs/opinion"} for name in names})
    return object_schema(opinions=opinions, lesson={"type": "string"}) | {"$defs": {"opinion": opinion}}


def object_schema(**properties: object) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }
