"""The public record of one method."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MethodInfo:
    """A method's name, the estimator class that runs it, its tasks and its source."""

    name: str
    estimator: str
    tasks: tuple[str, ...]
    reference: str
    summary: str
