"""How a long job tells its caller where it is."""

from typing import Protocol


class Progress(Protocol):
    """Called with the name of the present step, and how much of its `total` is `done`."""

    def __call__(self, step: str, done: float = 0, total: float | None = None) -> None: ...


def quietly(step: str, done: float = 0, total: float | None = None) -> None:
    """The `Progress` that reports nothing."""
