"""The range that ratings lie in."""

import math
from dataclasses import dataclass

from starcast_core.errors import InputError

MAX_RATING = 1e6


@dataclass(frozen=True)
class Scale:
    """The lowest and the highest rating that can be given."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.width) and -MAX_RATING <= self.low < self.high <= MAX_RATING):
            raise InputError(
                f"A scale runs from a low to a higher number, within ±{MAX_RATING:,.0f}; "
                f"got {self}."
            )

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def liked(self) -> float:
        """Ratings from here up, the top quarter of the scale, count as liked."""
        return self.high - self.width / 4

    def holds(self, other: Scale) -> bool:
        """Whether every rating on the other scale is on this one too."""
        return self.low <= other.low and other.high <= self.high

    def check(self, rating: float, advice: str = "") -> None:
        """Raise InputError, ending with `advice`, if the rating is off the scale."""
        if not self.low <= rating <= self.high:
            raise InputError(
                f"The rating {rating:g} is outside the scale, {self}. {advice}".strip()
            )
