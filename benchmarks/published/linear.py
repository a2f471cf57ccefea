"""EASE, SANSA and implicit's ALS, tuned on validation. This runs in the peers' environment."""

import logging
import time

import numpy as np
import sansa
from implicit.cpu.als import AlternatingLeastSquares
from scipy.linalg import lapack

from benchmarks.published.matrices import best_lists, matrix_of

MAX_EASE_ITEMS = 20_000
"""Past this, EASE's dense inverse takes minutes and gigabytes, and SANSA stands in for it."""


def fit_ease(had, l2):
    """Steck (2019), by Cholesky in place: RecTools' EASE, in a fraction of its time and memory."""
    gram = (had.T @ had).toarray(order="F")
    gram[np.diag_indices_from(gram)] += l2
    factor, _ = lapack.spotrf(gram, overwrite_a=True)
    weights = lapack.spotri(factor, overwrite_c=True)[0].T
    weights += np.tril(weights, -1).T
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    return lambda batch: had[batch] @ weights


def fit_sansa(had, l2):
    logging.disable(logging.INFO)
    factorizer = sansa.ICFGramianFactorizerConfig()
    inverter = sansa.UMRUnitLowerTriangleInverterConfig(scans=1, finetune_steps=5)
    model = sansa.SANSA(sansa.SANSAConfig(l2, 2e-3, factorizer, inverter)).fit(had)
    return lambda batch: model.forward(had[batch]).toarray()


def fit_als(had, alpha, l2, factors):
    model = AlternatingLeastSquares(int(factors), l2, alpha, num_threads=1, random_state=0)
    model.fit(had, show_progress=False)
    return lambda batch: model.user_factors[batch] @ model.item_factors.T


FITS = {
    "EASE": (fit_ease, {"l2": (150, 3)}),
    "SANSA": (fit_sansa, {"l2": (1, 3)}),
    "ALS": (fit_als, {"alpha": (27, 3), "l2": (64, 4), "factors": (128, 2)}),
}
"""Each option's first value, and the factor by which the search steps from it."""


def climb(figure_of, options, is_too_late):
    """Step each option up or down while that gains. Return the best, and whether it got there."""
    best = {name: first for name, (first, _) in options.items()}
    figure, before = figure_of(best), None
    while best != before:
        before = best
        for name, (_, step) in options.items():
            for factor in step, 1 / step:
                while not is_too_late(tried := best | {name: best[name] * factor}):
                    if figure_of(tried) <= 1.002 * figure:
                        break
                    best, figure = tried, figure_of(tried)
                else:
                    return best, False
    return best, True


def run(peer, protocol, test, result, save, seconds):
    """Search for about `seconds`, going on from the fits in `result`, then fit on all the rows."""
    is_large = test.rows.item_id.nunique() > MAX_EASE_ITEMS
    label = "SANSA" if peer == "ease" and is_large else peer.upper()
    (fit, options), validation = FITS[label], protocol.validation(test.rows)

    def measured(part, split, settings):
        fits, key = result.setdefault(part, {}), describe(settings)
        if key not in fits:
            had, users, items = matrix_of(split.rows)
            started = time.process_time()
            score = fit(had, **settings)
            fitting = time.process_time() - started
            lists = best_lists(score, users, items, protocol.n, had)
            fits[key] = protocol.judge(lists, split), fitting
            save(f"{part}, {key}: {fits[key][0]:.4f} in {fitting:.0f} s")
        return fits[key]

    def is_too_late(settings):
        return time.process_time() > seconds and describe(settings) not in result["validation"]

    best, converged = climb(
        lambda settings: measured("validation", validation, settings)[0], options, is_too_late
    )
    figure, fitting = measured("test", test, best)
    result.update(
        label=label, figure=figure, seconds=fitting, settings=describe(best), converged=converged
    )
    save("done")


def describe(settings):
    return ", ".join(f"{name} {value:.4g}" for name, value in settings.items())
