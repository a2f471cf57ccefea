"""What a viewer was shown again and again, and ignored, sinks for a while."""

from starcast_core.arrays import Floats, Ints
from starcast_core.serving.lists.viewer import Viewer

_FREE_SHOWINGS, _FACTOR, _MOST_SHOWINGS = 2, 3.0, 50
"""Each showing past the free ones multiplies a movie's place in the list by this factor."""


def with_fatigue(rows: Ints, places: Floats, viewer: Viewer) -> Ints:
    """Up to CANDIDATES distinct rows, sorted by their `places` once the ignored ones have sunk."""
    if len(viewer.impressions.movies):
        timeline, lister = (viewer.history, viewer.events), viewer.catalogue.lister()
        showings = lister.ignored_showings(rows, *timeline, viewer.impressions, viewer.moment)
        places = places * _FACTOR ** (showings - _FREE_SHOWINGS).clip(0, _MOST_SHOWINGS)
    return rows.take(places.argsort(kind="stable"))
