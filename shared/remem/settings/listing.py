"""Writes settings as a TOML file that explains itself."""

import json
from collections.abc import Iterator

from pydantic import BaseModel

from remem.settings.root import Settings

_HIDDEN = "**********"


def as_toml(settings: Settings) -> str:
    """Secrets and unset values are commented out, so the text can be saved as `remem.toml`."""
    return "\n".join(
        line
        for name, section in settings
        if isinstance(section, BaseModel)
        for line in _table(f"[{name}]", name, section)
    ).strip()


def _table(header: str, name: str, section: BaseModel, explain: bool = True) -> Iterator[str]:
    yield from ("", header)
    values, tables = section.model_dump(mode="json"), []
    for key, field in type(section).model_fields.items():
        value = getattr(section, key)
        if isinstance(value, list) and value and isinstance(value[0], BaseModel):
            tables += [(f"{name}.{key}", each, not place) for place, each in enumerate(value)]
            continue
        if explain:
            yield f"# {field.description}"
        text = json.dumps(values[key], ensure_ascii=False)
        yield f"# {key} is not set" if value is None else f"{'# ' * (_HIDDEN in text)}{key} = {text}"
    for path, table, first in tables:
        yield from _table(f"[[{path}]]", path, table, first)
