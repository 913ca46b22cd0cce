"""Typed settings: `remem.toml`, overridden by `REMEM_SECTION__KEY` and then by flags."""

from remem.settings.loading import load_settings
from remem.settings.root import Settings

__all__ = ["Settings", "load_settings"]
