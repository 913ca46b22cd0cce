"""What every section of the settings is built from."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import from_json


class Section(BaseModel):
    """A choice may be typed in any letter case, and `model_fields_set` holds only what the user wrote."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _as_written(cls, given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        value = validate(_in_listed_case(given, cls.model_fields[info.field_name or ""].annotation))
        _unset_derived_keys(value, given)
        return value


def _in_listed_case(given: object, annotation: object) -> object:
    """A whole table is respelt at once, so that its own validators compare with the listed words."""
    if isinstance(given, str):
        return _choices(annotation).get(given.strip().casefold(), given)
    if isinstance(given, dict) and isinstance(annotation, type) and issubclass(annotation, Section):
        kinds = {key: field.annotation for key, field in annotation.model_fields.items()}
        return {key: _in_listed_case(value, kinds.get(key)) for key, value in given.items()}
    return given


def _choices(annotation: object) -> dict[str, str]:
    """The words of a `Literal`, optional or not, by their lower case."""
    literals = [kind for kind in (annotation, *get_args(annotation)) if get_origin(kind) is Literal]
    return {word.casefold(): word for kind in literals for word in get_args(kind) if isinstance(word, str)}


def _unset_derived_keys(value: object, given: object) -> None:
    """A key that a validator filled in, such as a venue's URL, must follow when its cause changes."""
    if isinstance(value, Section) and isinstance(given, dict):
        value.model_fields_set.intersection_update(given)
    elif isinstance(value, dict) and isinstance(given, dict):
        for name, table in value.items():
            _unset_derived_keys(table, given.get(name))


def beside_the_settings(path: str, info: ValidationInfo) -> str:
    """A relative path starts from the settings file's folder, or else from the working one."""
    folder: Path = info.context or Path()
    return str((folder / Path(path).expanduser()).absolute())


def _split(value: object) -> object:
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return from_json(value)
    return [part.strip() for part in value.split(",") if part.strip()]


Words = Annotated[list[str], BeforeValidator(_split)]
"""A list that an environment variable can give with commas."""
