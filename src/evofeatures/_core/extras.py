"""Imports what only an extra installs."""

from importlib import import_module
from typing import Any


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise ImportError(f"{purpose} needs an extra: pip install 'evofeatures[{extra}]'") from None
