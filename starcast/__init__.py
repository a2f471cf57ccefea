"""Rating predictions and recommendations from ratings, views and purchases.

recommender = starcast.fit(ratings)
recommender.predict("ada", "260")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from starcast.api import Starcast
    from starcast.shortcuts import evaluate, fit, restore
    from starcast_core.errors import HeldBackError, StarcastError

__all__ = ["HeldBackError", "Starcast", "StarcastError", "evaluate", "fit", "restore"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `starcast --help` is quick."""
    if name not in __all__:
        raise AttributeError(f"module 'starcast' has no attribute {name!r}")
    home = "starcast_core.errors" if name.endswith("Error") else "starcast.shortcuts"
    return getattr(import_module(home), name)
