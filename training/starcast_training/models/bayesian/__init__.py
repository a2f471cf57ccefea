"""Gibbs-sampled factorization, with priors from side information. Nothing in it needs tuning.

`features` and `dense_blocks` make the side information, `sampler` draws the factors and `priors`
their priors, and `posterior` averages the draws into a scorer. `time_effects` adds biases in time.
"""

from functools import partial
from weakref import WeakKeyDictionary

from starcast_core.options import Preset, TrainOptions
from starcast_core.rating.bayesian import Bayesian, BayesianTime
from starcast_training.dataset.ratings import HeldOutRatings, Ratings
from starcast_training.models.bayesian.posterior import Posterior
from starcast_training.models.bayesian.sampler import Plan, Sampler
from starcast_training.models.bayesian.time_effects import TimeEffects
from starcast_training.models.recipe import Recipe, TuningResult

_WIDTHS = ((3_000_000, 64), (350_000, 48), (20_000, 32), (0, 16))
"""From so many ratings on, a row has this many floats: the rank, the bias and a spare column."""

_DENSE = 20
"""Data with fewer ratings than this for each user and movie gets a width of at most 32."""

_MIN_SWEEPS, _MAX_SWEEPS = 50, 300

_SWEEPS_TO_SETTLE = 110_000
"""Over the square root of the count of ratings: 110 sweeps for a million."""

_ROW_SWEEPS = 10_000_000
"""A budget for sweeps times users and movies, since drawing the priors takes time for each."""

_RATINGS_PER_SWEEP = 20
"""A tiny store gets one sweep over the least for each so many ratings, so as to train at once."""

_FAST_SETTLES_FROM = 300_000
"""With more ratings than this, `fast` needs only a third of its sweeps."""

_MIN_SHORT_SWEEPS = 16

_VALIDATION_DIVISOR, _MAX_VALIDATION_SWEEPS = 2, {"fast": 100, "default": 100, "best": 250}
"""The chain for validation has half of the sweeps. Beside a much shorter one, `stacked` would win
by mending errors that the served chain does not make."""


def plan_for(ratings: Ratings, preset: Preset, more: int = 0) -> Plan:
    """The sampler's settings for data of this size, once `more` ratings have been added to it.

    More ratings support a higher rank, and settle in fewer sweeps. Ranks are two under a multiple
    of 16, so that a row fills the kernels' blocks. docs/models.md has the resulting table.
    """
    count, rows = ratings.count + more, ratings.n_users + ratings.n_movies
    if preset == "fast":
        sweeps = 10 if count > _FAST_SETTLES_FROM else 30
        return Plan(rank=14, sweeps=sweeps, burn_in=4, features=16, links=False, thin=2)
    width = next(width for least, width in _WIDTHS if count >= least)
    if count < _DENSE * rows:
        width = min(width, 32)
    features = 128 if width > 32 else 64
    limits = (
        _SWEEPS_TO_SETTLE / count**0.5,
        _ROW_SWEEPS / rows,
        _MIN_SWEEPS + count / _RATINGS_PER_SWEEP,
    )
    sweeps = int(max(_MIN_SWEEPS, min(_MAX_SWEEPS, *limits)))
    if preset == "best":
        return Plan(2 * width - 2, 4 * sweeps, sweeps // 2, features, links=True, thin=2)
    return Plan(width - 2, sweeps, max(10, sweeps // 10), features, links=True, thin=3)


def run_chain(ratings: Ratings, plan: Plan, seed: int, timed: bool) -> Bayesian:
    """Run the chain, and return its posterior means. With `timed`, that is a `BayesianTime`."""
    sampler = Sampler(ratings, plan, seed)
    posterior = Posterior(sampler)
    effects = TimeEffects(sampler, seed) if timed else None
    for number in range(plan.sweeps):
        sampler.sweep(number)
        if effects:
            effects.draw(keep=number >= plan.burn_in)
        if number >= plan.burn_in:
            posterior.add()
    if effects:
        return BayesianTime(**posterior.fields(), **effects.fields())
    return Bayesian(**posterior.fields())


def short_plan(plan: Plan, divisor: int, most: int) -> Plan:
    """With its sweeps divided by this, and at most so many."""
    sweeps = min(plan.sweeps, most, max(_MIN_SHORT_SWEEPS, plan.sweeps // divisor))
    return plan._replace(sweeps=sweeps, burn_in=min(plan.burn_in, sweeps // 3))


def tune_chain(
    timed: bool, ratings: Ratings, validation: HeldOutRatings, options: TrainOptions
) -> TuningResult[Bayesian]:
    """Its `params` are the fields of a `Plan`: that for the size of the data, less any fixed."""
    plan = plan_for(ratings, options.preset, more=len(validation.values))
    sweeps = options.sweeps or plan.sweeps
    burn_in = min(plan.burn_in, sweeps // 3) if options.sweeps else plan.burn_in
    plan = plan._replace(rank=options.rank or plan.rank, sweeps=sweeps, burn_in=burn_in)
    fit = partial(_shared_chain, seed=options.seed, timed=timed)
    short = short_plan(plan, _VALIDATION_DIVISOR, _MAX_VALIDATION_SWEEPS[options.preset])
    return TuningResult(fit(ratings, short), partial(fit, plan=plan), plan._asdict())


def _shared_chain(ratings: Ratings, plan: Plan, seed: int, timed: bool) -> Bayesian:
    """`run_chain`, but only once, since `stacked` builds on the same fits."""
    fits, key = _FITS.setdefault(ratings, {}), (plan, seed, timed)
    if key not in fits:
        fits[key] = run_chain(ratings, *key)
    return fits[key]


_FITS = WeakKeyDictionary[Ratings, dict[tuple[Plan, int, bool], Bayesian]]()

_SETTINGS = "rank", "sweeps"
BAYESIAN = Recipe("bayesian", "Bayesian factors", partial(tune_chain, False), _SETTINGS)
BAYESIAN_TIME = Recipe(
    "bayesian_time",
    "Bayesian factors + time",
    partial(tune_chain, True),
    _SETTINGS,
    is_default=False,
)
