"""Reads a model's reply. Nothing in it is trusted."""

import json
import re
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from remem.contracts.common import FiveAction

_LONGEST_TEXT = 600
_MOST_STARTS = 200
_THINKING = re.compile(r"<think>.*?</think>", re.S)


def _tidy(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))[:_LONGEST_TEXT]


_Text = Annotated[str, BeforeValidator(lambda text: text or ""), AfterValidator(_tidy)]


class View(BaseModel):
    action: Annotated[FiveAction, BeforeValidator(lambda text: str(text).strip().lower().replace(" ", "_"))]
    confidence: float = Field(ge=0, le=1)
    rationale: _Text = ""
    cited: list[object] = []
    feedback: _Text = ""


class Views(BaseModel):
    opinions: dict[str, View] = Field(min_length=1)
    lesson: _Text = ""


def read_views(text: str) -> Views | None:
    """The first JSON object that has the right shape, whatever prose or fences surround it."""
    text = _THINKING.sub("", text)
    for start in list(re.finditer(r"\{", text))[:_MOST_STARTS]:
        with suppress(ValueError, RecursionError):
            return Views.model_validate(json.JSONDecoder().raw_decode(text, start.start())[0])
    return None
