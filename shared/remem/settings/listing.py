"""Writes settings out: as a TOML file that explains itself, or as JSON. Neither shows a secret."""

import ast
import inspect
import json
import re
from collections.abc import Iterator, Mapping
from datetime import date, time
from decimal import Decimal
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, SecretStr

from remem.settings.passwords import HIDDEN, hide_passwords, hide_secret_parameters
from remem.settings.portfolios import DEFAULT_PORTFOLIOS, PortfolioSettings
from remem.settings.reasoning import LlmSettings
from remem.settings.root import Settings
from remem.settings.series import SeriesSettings

_PREFACE = """\
## The settings of ReMem Trader. A line that starts with one # shows a default: remove the # to set it.
## A default left as it is follows the keys that it depends on, as the exchange's URLs follow its venue."""
_ABOUT_NAMED_TABLES = {
    "portfolios": f"A table adds a portfolio, or changes one of {', '.join(DEFAULT_PORTFOLIOS)}.",
    "llms": "A table names a model for a portfolio's `llm`. It takes every key of [llm].",
    "series": "A table names a file of your own data, which a strategy reads with market.series(NAME).",
}
_ABOUT_SECTIONS = {
    "risk": [
        "The limits' defaults are those of `hybrid`. Any other strategy obeys only the limits that you set."
    ],
    "gate": [
        "The band's defaults are those of the built-in strategies. Your own has one only if you set it."
    ],
}
_EXAMPLES: dict[str, dict[str, BaseModel]] = {
    "portfolios": {
        "mine": PortfolioSettings.model_construct(
            strategy="rotation.py", params={"days": 60}, risk={"stop_loss": 0.1}
        ),
        "local": PortfolioSettings.model_construct(strategy="debate", llm="ollama"),
    },
    "series": {"funding": SeriesSettings.model_construct(path="funding.csv", delay="1h")},
    "llms": {
        "ollama": LlmSettings.model_construct(
            provider="openai", base_url="http://localhost:11434/v1", model="your-model"
        )
    },
}


def as_json(settings: Settings) -> str:
    """Every value in effect."""
    return json.dumps(_masked(settings.model_dump(mode="json")), indent=2)


def as_toml(settings: Settings) -> str:
    """Only what the user set is live, so the text saved as `remem.toml` behaves as `settings` do."""
    lines = [_PREFACE]
    for name, value in settings:
        if isinstance(value, BaseModel):
            lines += _table(name, value)
        else:
            lines += _named_tables(name, value)
    return "\n".join(lines)


def tree_as_toml(tree: Mapping[str, Any], path: str = "") -> str:
    """Plain values, under a heading for each table."""
    tables = {key: value for key, value in tree.items() if isinstance(value, dict)}
    lines = [f"{_key(key)} = {_toml(value, False)}\n" for key, value in tree.items() if key not in tables]
    heading = f"\n[{path.removesuffix('.')}]\n" if path and (lines or not tables) else ""
    inner = (tree_as_toml(table, f"{path}{_key(key)}.") for key, table in tables.items())
    return "".join([heading, *lines, *inner])


def _named_tables(path: str, tables: Mapping[str, BaseModel]) -> Iterator[str]:
    yield from ("", f"## {_ABOUT_NAMED_TABLES[path]}")
    for place, (name, table) in enumerate((tables or _EXAMPLES[path]).items()):
        is_example = not tables
        brief = is_example and path == "llms"
        lines = _table(f"{path}.{name}", table, explain=place == 0, only_set=brief or place > 0)
        yield from map(_commented, lines) if is_example else lines


def _table(
    path: str, section: BaseModel, *, explain: bool = True, only_set: bool = False, repeated: bool = False
) -> Iterator[str]:
    yield from ("", f"[[{path}]]" if repeated else f"[{path}]")
    yield from (f"## {line}" for line in _ABOUT_SECTIONS.get(path, ()))
    inner_tables: list[str] = []
    docstrings = _key_docstrings(type(section)) if explain else {}
    for key, given in section:
        is_set = key in section.model_fields_set
        value = hide_secret_parameters(given) if key == "params" else given
        if only_set and not is_set:
            continue
        about = [f"## {line}" for line in docstrings.get(key, "").splitlines()]
        if isinstance(value, list) and value and isinstance(value[0], BaseModel):
            lines = _repeated_tables(f"{path}.{key}", value)
            inner_tables += ["", *about, *(lines if is_set else map(_commented, lines))]
        else:
            yield from (*about, _assignment(key, value, is_set))
    yield from inner_tables


@cache
def _key_docstrings(section: type[BaseModel]) -> dict[str, str]:
    """Pydantic's `use_attribute_docstrings` reads them on import, which costs every command 0.1 s."""
    docstrings = {}
    for kind in reversed(section.__mro__[: section.__mro__.index(BaseModel)]):
        (definition,) = ast.iter_child_nodes(ast.parse(inspect.getsource(kind)))
        for statements in pairwise(ast.iter_child_nodes(definition)):
            match statements:
                case ast.AnnAssign(target=ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                    docstrings[key] = inspect.cleandoc(text)
    return docstrings


def _repeated_tables(path: str, tables: list[BaseModel]) -> Iterator[str]:
    for place, table in enumerate(tables):
        yield from _table(path, table, explain=place == 0, only_set=place > 0, repeated=True)


def _assignment(key: str, value: object, is_set: bool) -> str:
    if value is None:
        return f"## {key} is not set"
    text = _toml(value, reveal=not is_set)
    if not is_set:
        return f"# {key} = {text}"
    if HIDDEN in text:
        return f"# {key} = {text}  # set, and hidden here: a saved copy needs it written in again"
    return f"{key} = {text}"


def _commented(line: str) -> str:
    return line if not line or line.startswith("#") else f"# {line}"


def _toml(value: Any, reveal: bool) -> str:
    """`reveal` is for defaults, such as the public news feeds, which are no one's secret."""
    match value:
        case SecretStr():
            secret = value.get_secret_value()
            return _quoted(hide_passwords(secret) if not secret or (reveal and "://" in secret) else HIDDEN)
        case str():
            return _quoted(hide_passwords(value))
        case bool():
            return str(value).lower()
        case Decimal():  # TOML's numbers are floats, so one with more digits goes in quotes
            digits = f"{value.normalize():f}"
            return digits if Decimal(repr(float(value))) == value else _quoted(digits)
        case date() | time():
            return value.isoformat()
        case list() | tuple():
            return f"[{', '.join(_toml(item, reveal) for item in value)}]"
        case BaseModel():
            return _toml(value.model_dump(exclude_unset=True), reveal)
        case dict():
            pairs = [
                f"{_key(key)} = {_toml(item, reveal)}" for key, item in value.items() if item is not None
            ]
            return f"{{ {', '.join(pairs)} }}" if pairs else "{}"
    return str(value)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _quoted(name)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: hide_secret_parameters(item) if key == "params" else _masked(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return hide_passwords(value) if isinstance(value, str) else value
