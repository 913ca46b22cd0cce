"""The contracts' messages as the public sees them: the same fields, with times in ISO 8601."""

from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, WithJsonSchema, create_model

from remem.times import iso

_Time = Annotated[
    int, PlainSerializer(iso, return_type=str), WithJsonSchema({"type": "string", "format": "date-time"})
]
_TIME_NAMES = (
    "time",
    "times",
    "day",
    "boundary",
    "watermark",
    "history_start",
    "live_from",
    "first_round",
    "last_round",
    "opened",
    "closed",
)
_TIME_ENDINGS = ("_at", "_time", "_times", "_until", "_since")


@cache
def public(model: type[BaseModel]) -> type[BaseModel]:
    """Derived, not written out, so that a field added to a contract reaches the API by itself."""
    origin = model.__pydantic_generic_metadata__
    hints = get_type_hints(model, include_extras=True)
    fields: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        is_time = name in _TIME_NAMES or name.endswith(_TIME_ENDINGS)
        annotation = field.annotation if origin["args"] else hints[name]
        fields[name] = (_convert(annotation, is_time), Field(description=field.description))
    title = f"{origin['args'][0].__name__}Page" if origin["args"] else model.__name__
    return create_model(title, __config__=ConfigDict(from_attributes=True), __doc__=model.__doc__, **fields)


def _convert(annotation: Any, is_time: bool) -> Any:
    if annotation is int and is_time:
        return _Time
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return public(annotation)
    origin = get_origin(annotation)
    if origin not in (list, dict, Union, UnionType):
        return annotation
    parts = tuple(_convert(part, is_time) for part in get_args(annotation))
    return origin[parts] if origin in (list, dict) else reduce(or_, parts)


def shown(message: BaseModel) -> BaseModel:
    return public(type(message)).model_validate(message)
