"""The one kernel through which every list is made, in training, evaluation and serving."""

from typing import NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.kernels.best import place_of, rank_slots, score_of
from starcast_core.kernels.compiling import kernel_of_steps, step
from starcast_core.kernels.layers import run_network
from starcast_core.network import Network
from starcast_core.ranking.channels import NEW_VISIT, NO_TASTE, SIMILAR, Channels
from starcast_core.ranking.queries import CANDIDATES, Lists, Predictor, Queries
from starcast_core.ranking.ranker import Movies, Trends
from starcast_core.ranking.selection import Selection
from starcast_core.ranking.stages import (
    feedback,
    guards,
    inputs,
    proposing,
    reasons,
    scoring,
    selecting,
)
from starcast_core.ranking.stages.arrays import (
    ENTRIES,
    OF_BLEND,
    WITH_COLD,
    Candidates,
    Contents,
    Reading,
    Workspace,
)
from starcast_core.ranking.stages.features import describe


class Fitted(NamedTuple):
    """A `Ranker`, as the stages read it."""

    reading: Reading
    channels: Channels
    network: Network
    network_weights: Floats
    movies: Movies
    trends: Trends
    contents: Contents
    content_channel: int
    """The one that scores cold movies."""


class Copies(NamedTuple):
    """A copy of `Candidates` for each query, to learn from. It is empty if none is wanted."""

    rows: Ints
    scores: Floats
    features: Floats


class Task(NamedTuple):
    offset: int
    """Of the page."""
    is_first_stage: bool
    """Whether to list movies in the order in which they are proposed."""
    is_same_query: bool
    """Whether the workspace's last call was for this one query too."""


@kernel_of_steps
def make_lists(
    fitted: Fitted,
    queries: Queries,
    selection: Selection,
    predictor: Predictor,
    task: Task,
    work: Workspace,
    heap: Ints,
    lists: Lists,
    copies: Copies,
) -> None:
    """Fill in `lists` with the page, or else `copies`.

    `heap` has the length `CANDIDATES + max(CANDIDATES, the page's depth)`.
    """
    reading, channels, network, network_weights, movies, trends, contents, content_channel = fitted
    user, fed, candidates, of_movies, of_features, memo, is_excluded, spare = work
    ranked, proposed, bounds = heap[:CANDIDATES], heap[CANDIDATES:], reading.level_bounds
    history, events, size = queries.history, queries.events, len(movies.counts)
    selecting.mark(is_excluded, selection.excluded, True)
    for number, query in enumerate(queries.table):
        own = user.entries[: feedback.read_history(query, history, events, reading, user)]
        taste = feedback.judge(query, history, events, own, bounds)
        feedback.find_clear_tastes(own, movies.genre_bits, user.genre_shares)
        use, period = (
            query.use if taste.liked_share > 0 else NO_TASTE,
            _period_at(query.time, trends.starts),
        )
        blend, tallies = channels.blends[use], (of_movies, of_features)
        is_usual = proposing.cold_budget(selection) == proposing.USUAL_COLD_BUDGET
        has_cold = task.is_same_query and is_usual and memo.counts[WITH_COLD] >= 0
        if task.is_same_query:
            touched = proposing.recall(memo, WITH_COLD if has_cold else OF_BLEND, of_movies)
        else:
            memo.counts[ENTRIES] = count = feedback.add_stand_ins(
                user.entries, len(own), contents, movies.counts, tallies, heap
            )
            asked = period, user.genre_shares, queries.attributes, number
            inputs.feed_channels(
                channels, user.entries[:count], taste, reading.worths, size, asked, fed
            )
            touched = proposing.sum_blend(channels, blend, fed, of_movies)
            proposing.remember(memo, OF_BLEND, of_movies, touched)
        entries = user.entries[: memo.counts[ENTRIES]]
        content_inputs = fed.values[content_channel, : fed.counts[content_channel]]
        if not has_cold:
            touched = proposing.sum_cold(
                content_inputs, contents, movies.counts, selection, tallies, touched
            )
            proposing.remember(memo, WITH_COLD, of_movies, touched if is_usual else -1)

        touched, floor = selecting.prepare_boosts(
            selection, channels.methods, blend, movies.trending, of_movies, touched
        )
        barring = is_excluded, selection.narrowing, user, query.repeats != 0
        found = proposing.keep_best(
            proposed, of_movies, touched, floor, movies.places, selection, barring
        )
        slots = 0 if task.is_first_stage else found
        rows = candidates.rows[
            : proposing.take_candidates(proposed[:slots], movies.order, candidates)
        ]

        if not task.is_first_stage:
            scoring.score_channels(
                channels, fed, movies.trending, contents, rows, candidates, of_features, spare
            )
            scoring.blend_scores(blend, candidates, len(rows))
            if network_weights[use] or len(copies.rows):
                describe(
                    query,
                    taste,
                    user,
                    movies.statistics,
                    trends.levels[period],
                    candidates,
                    len(rows),
                )
            if len(copies.rows):
                _copy(candidates, len(rows), copies, number)
            elif network_weights[use]:
                weight, odds = network_weights[use], candidates.odds
                run_network(network, weight, candidates.features, spare, odds, len(odds))

            if use != SIMILAR:
                guards.place_cold(
                    candidates,
                    len(rows),
                    (content_channel, channels.methods),
                    movies.counts,
                    contents,
                )
                guards.lift_originals(movies.originals, user, candidates, len(rows))
                guards.heed_predictions(predictor, number, taste, bounds, rows, candidates.odds)
                if use == NEW_VISIT and len(predictor.baseline) and len(trends.starts):
                    guards.discount_bestsellers(movies.counts, rows, candidates.odds)
                guards.heed_dislikes(channels, entries, size, candidates, spare)
                guards.hold_back_sequels(movies.originals, user, candidates, len(rows))
            selecting.boost_odds(selection.boosts, rows, candidates.odds)
            rank_slots(candidates.odds[: len(rows)], ranked, proposed[: len(rows)])
            guards.keep_clear_tastes(
                ranked[: len(rows)], rows, movies.genre_bits, user.genre_shares, spare
            )

        page = lists.rows[number], lists.scores[number]
        listed = _fill_page(ranked, proposed[:found], rows, movies.order, task.offset, page)
        for place in range(min(listed, lists.reasons.shape[1])):
            movie, support = page[0][place], spare[: len(own)]
            support[:] = 0
            if movie >= size or movies.counts[movie] == 0:
                reasons.sum_likeness_to(movie, content_inputs, contents, of_features, support)
            reasons.sum_links_to(movie, channels, blend, fed, support)
            reasons.name_reasons(support, own, taste, bounds, lists.reasons[number, place])
        proposing.release_candidates(rows, candidates.slots)
        feedback.forget(query, history, events, user.entry_of)
    selecting.mark(is_excluded, selection.excluded, False)


@step
def _period_at(time: int, starts: Ints) -> int:
    period = 0
    for start in starts:
        period += start <= time
    return period


@step
def _copy(candidates: Candidates, count: int, copies: Copies, number: int) -> None:
    for slot in range(CANDIDATES):
        copies.rows[number, slot] = candidates.rows[slot] if slot < count else UNKNOWN
        for row in range(len(candidates.scores)):
            copies.scores[number, slot, row] = candidates.scores[row, slot]
        for row in range(len(candidates.features)):
            copies.features[number, slot, row] = candidates.features[row, slot]


@step
def _fill_page(
    ranked: Ints, proposed: Ints, rows: Ints, order: Ints, offset: int, page: tuple[Ints, Floats]
) -> int:
    """The candidates in their order, and then the other proposed movies. Return how many it holds.

    A score is the movie's odds over the first one's, and always falls down the list.
    """
    stop, score = min(len(proposed), offset + len(page[0])), 2.0
    page[0][:] = UNKNOWN
    for place in range(stop):
        if place < len(rows):
            movie = rows[place_of(ranked[place])]
            score = min(0.9999 * score, np.exp(score_of(ranked[place]) - score_of(ranked[0])))
        else:
            movie = proposing.place_in(order, place_of(proposed[place]))
            score *= place / (place + 1)
        if place >= offset:
            page[0][place - offset], page[1][place - offset] = movie, score
    return stop - offset
