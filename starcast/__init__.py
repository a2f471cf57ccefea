"""Rating predictions and recommendations from ratings, views and purchases.

recommender = starcast.fit(ratings)
recommender.predict("ada", "260")
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from starcast.api import Starcast, fit, restore
    from starcast_core.errors import HeldBackError, StarcastError

__all__ = ["HeldBackError", "Starcast", "StarcastError", "fit", "restore"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `starcast --help` is quick."""
    if name not in __all__:
        raise AttributeError(f"module 'starcast' has no attribute {name!r}")
    from starcast import api

    return getattr(api, name)
