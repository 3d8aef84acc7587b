"""Imports optional dependencies, and says how to install one that is missing."""

from importlib import import_module
from typing import Any


def install_advice(extra: str) -> str:
    return f"in your clone of evofeatures, run: pip install '.[{extra}]'"


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise ImportError(f"{purpose} needs an extra: {install_advice(extra)}") from None
