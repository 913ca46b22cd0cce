"""What every section of the settings is built from."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


def beside_the_settings(path: str, info: ValidationInfo) -> str:
    """A relative path starts from the settings file's folder, or else from the working one."""
    folder: Path = info.context or Path()
    return str((folder / Path(path).expanduser()).absolute())


def _split(value: object) -> object:
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [part.strip() for part in value.split(",") if part.strip()]


Words = Annotated[list[str], BeforeValidator(_split)]
"""A list that an environment variable can give with commas."""
