"""The one kernel through which every list is made, in training, evaluation and serving."""

from typing import NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints, Mask
from starcast_core.kernels.compiling import kernel_of_steps
from starcast_core.ranking.channels import NO_TASTE, SIMILAR, Channels, Method
from starcast_core.ranking.queries import Lists, Predictor, Queries, Selection
from starcast_core.ranking.ranker import Movies, Network, Trends
from starcast_core.ranking.stages import feedback as reading
from starcast_core.ranking.stages import guards, inputs, proposing, reasons, scoring
from starcast_core.ranking.stages.arrays import CANDIDATES, Contents, Reading, Workspace
from starcast_core.ranking.stages.best import (
    NO_KEY,
    key_of,
    place_of,
    replace_lowest,
    score_of,
    sort_heap,
)
from starcast_core.ranking.stages.features import describe
from starcast_core.ranking.stages.network import run_network
from starcast_core.ranking.stages.sums import clear, match


class Fitted(NamedTuple):
    """A `Ranker`, as the stages read it."""

    reading: Reading
    channels: Channels
    network: Network
    uses_network: Mask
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


@kernel_of_steps
def make_lists(
    fitted: Fitted,
    queries: Queries,
    selection: Selection,
    predictor: Predictor,
    offset: int,
    work: Workspace,
    heap: Ints,
    lists: Lists,
    copies: Copies,
) -> None:
    """Fill in `lists` with the page from `offset` on. `heap` is as long as the page is deep, or
    CANDIDATES if that is more, and then CANDIDATES longer."""
    channels, movies, contents = fitted.channels, fitted.movies, fitted.contents
    feedback, candidates, fed, spare = work.feedback, work.candidates, work.inputs, work.spare
    bounds, size, flat = fitted.reading.level_bounds, len(movies.counts), work.spare
    proposed, ranked = heap[CANDIDATES:], heap[:CANDIDATES]
    has_cold = len(contents.fitted.cold_by_feature.targets) + len(
        contents.added.cold_by_feature.targets
    )
    for movie in selection.excluded:
        work.is_excluded[movie] = True
    for number, query in enumerate(queries.table):
        own = reading.read_history(query, queries.history, queries.events, fitted.reading, feedback)
        taste = reading.judge(
            query, queries.history, queries.events, feedback.entries[:own], bounds
        )
        reading.find_clear_tastes(feedback.entries[:own], movies.genre_bits, feedback.genre_shares)
        tallies = work.of_movies, work.of_features
        total = reading.add_stand_ins(feedback.entries, own, contents, movies.counts, tallies, heap)
        entries = feedback.entries[:total]
        use = query.use if taste.liked_share > 0 else NO_TASTE
        blend, period = channels.blends[use], 0
        for start in fitted.trends.starts:
            period += start <= query.time

        for channel, method in enumerate(channels.methods):
            values = fed.values[channel]
            if method == Method.PERIOD_LINKS:
                count = inputs.feed_period(period, values)
            elif method == Method.GENRE_LINKS:
                count = inputs.feed_genres(feedback.genre_shares, values)
            elif method == Method.ATTRIBUTE_LINKS:
                count = inputs.feed_links(queries.attributes, number, values)
            elif method in (Method.LOOKED_AT, Method.HAD):
                count = inputs.feed_own(entries[:own], method == Method.HAD, values)
            else:
                count = inputs.feed_movies(
                    channel, channels, entries, taste, fitted.reading.worths, size, values
                )
            fed.counts[channel] = count

        touched = proposing.sum_blend(channels, blend, fed, work.of_movies)
        if has_cold:
            features = proposing.sum_profile(
                fitted.content_channel, fed, contents, work.of_features
            )
            is_narrow = 2 * len(selection.order) < len(selection.passes)
            touched = proposing.sum_cold(
                contents, work.of_features, features, is_narrow, work.of_movies, touched
            )
            clear(work.of_features, features)
        barring = work.is_excluded, feedback, query.repeats != 0
        found = proposing.keep_best(
            proposed, work.of_movies, touched, movies.places, selection, barring
        )
        count = min(found, CANDIDATES)
        rows = candidates.rows[:count]
        for slot in range(count):
            rows[slot] = proposing.place_in(movies.order, place_of(proposed[slot]))
            candidates.slots[rows[slot]] = slot

        candidates.scores[:] = 0
        for channel, method in enumerate(channels.methods):
            scores = candidates.scores[channel]
            if method <= Method.HAD:
                flat[: CANDIDATES + 1] = 0
                scoring.score_by_links(channel, channels, fed, candidates.slots, flat)
                for slot in range(CANDIDATES):
                    scores[slot] = flat[slot]
            elif method == Method.FACTORS:
                values = fed.values[channel, : fed.counts[channel]]
                scoring.score_by_factors(
                    channels.factors, channels.columns[channel], values, rows, scores, flat
                )
            elif method == Method.CONTENT:
                features = proposing.sum_profile(channel, fed, contents, work.of_features)
                for slot in range(count * (features > 0)):
                    scores[slot] = match(work.of_features.totals, contents, rows[slot])
                clear(work.of_features, features)
            else:
                for slot, movie in enumerate(rows):
                    scores[slot] = movies.trending[movie] if movie < size else 0
        scoring.blend_scores(blend, candidates, count)

        if fitted.uses_network[use] or len(copies.rows):
            describe(
                query,
                taste,
                feedback,
                movies.statistics,
                fitted.trends.levels[period],
                candidates,
                count,
            )
        if fitted.uses_network[use]:
            run_network(fitted.network, candidates.features, spare, candidates.odds)
        if len(copies.rows):
            for slot in range(CANDIDATES):
                copies.rows[number, slot] = rows[slot] if slot < count else UNKNOWN
                for row in range(len(candidates.scores)):
                    copies.scores[number, slot, row] = candidates.scores[row, slot]
                for row in range(len(candidates.features)):
                    copies.features[number, slot, row] = candidates.features[row, slot]

        if use != SIMILAR:
            guards.place_cold(
                candidates,
                count,
                candidates.scores[fitted.content_channel],
                movies.counts,
                contents,
            )
            guards.lift_originals(movies.originals, feedback, candidates, count)
            if len(predictor.baseline):
                guards.heed_predictions(predictor, number, taste, bounds, rows, candidates.odds)
            guards.heed_dislikes(channels, entries, size, candidates, spare)
            guards.hold_back_sequels(movies.originals, feedback, candidates, count)
        ranked[:] = NO_KEY
        for slot in range(count):
            replace_lowest(ranked, CANDIDATES, key_of(candidates.odds[slot], slot))
        sort_heap(ranked)
        best = score_of(ranked[0])
        guards.keep_clear_tastes(
            ranked[:count], rows, movies.genre_bits, feedback.genre_shares, spare[:64]
        )

        score = 1.0
        for place in range(min(found, offset + lists.rows.shape[1])):
            if place < count:
                movie = rows[place_of(ranked[place])]
                score = min(score, np.exp(score_of(ranked[place]) - best))
            else:
                movie = proposing.place_in(movies.order, place_of(proposed[place]))
                score *= place / (place + 1)
            if place >= offset:
                lists.rows[number, place - offset], lists.scores[number, place - offset] = (
                    movie,
                    score,
                )
                if lists.reasons.shape[1]:
                    flat[:own] = 0
                    if movie >= size or movies.counts[movie] == 0:
                        values = fed.values[
                            fitted.content_channel, : fed.counts[fitted.content_channel]
                        ]
                        reasons.sum_likeness_to(movie, values, contents, work.of_features, flat)
                    reasons.sum_links_to(movie, channels, blend, fed, flat)
                    reasons.name_reasons(
                        flat, entries[:own], taste, lists.reasons[number, place - offset]
                    )
        for movie in rows:
            candidates.slots[movie] = CANDIDATES
        reading.forget(query, queries.history, queries.events, feedback.entry_of)
    for movie in selection.excluded:
        work.is_excluded[movie] = False
