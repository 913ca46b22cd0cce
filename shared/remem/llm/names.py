"""What a model is called wherever results are shown."""

import re
from hashlib import sha256
from pathlib import PureWindowsPath

_A_PATH = re.compile(r"[/\\~.].*|[A-Za-z]:[/\\].*|.+[/\\].+\.gguf", re.DOTALL)


def public_name(model: str) -> str:
    """Its id. A local server's may be the path of a file, whose folders are private."""
    if not _A_PATH.fullmatch(model):
        return model
    return f"{PureWindowsPath(model).name} #{sha256(model.encode()).hexdigest()[:4]}"
