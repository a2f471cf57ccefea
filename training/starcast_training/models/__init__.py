"""The rating models. To add one, write its `Recipe` in a module here, and list it below."""

from starcast_core.errors import InputError
from starcast_core.options import FitOptions
from starcast_training.dataset.ratings import Ratings
from starcast_training.models.bayesian import BAYESIAN, BAYESIAN_TIME
from starcast_training.models.biases import BIAS_MODELS
from starcast_training.models.recipe import Recipe
from starcast_training.models.stacked import STACKED
from starcast_training.models.svd import SVD
from starcast_training.models.svd_reg import SVD_REG

RECIPES = (*BIAS_MODELS, SVD, SVD_REG, BAYESIAN, STACKED, BAYESIAN_TIME)
"""In the order of the reports. Of two that validate equally well, the later is served."""


def check_names(options: FitOptions) -> None:
    """Raise InputError if the options name a model that does not exist, or fix an idle setting."""
    names = [recipe.name for recipe in RECIPES]
    for name in options.models or ():
        if name not in names:
            raise InputError(f"There is no model {name!r}. Choose from: {', '.join(names)}.")
    for setting in options.fixed():
        heeding = [recipe.name for recipe in RECIPES if setting in recipe.settings]
        if not set(heeding) & set(options.models or names):
            raise InputError(
                f"None of these models has a {setting}. Some do: {', '.join(heeding)}."
            )


def recipes_for(options: FitOptions, ratings: Ratings) -> list[Recipe]:
    """The models named in the options, or else the default ones.

    `fast` leaves out any that builds on another, and `best` takes all, on dated data.
    """
    if options.models:
        return [recipe for recipe in RECIPES if recipe.name in options.models]
    if options.preset == "fast":
        return [recipe for recipe in RECIPES if recipe.is_default and not recipe.base]
    takes_all = options.preset == "best" and ratings.dated > 0
    return [recipe for recipe in RECIPES if recipe.is_default or takes_all]
