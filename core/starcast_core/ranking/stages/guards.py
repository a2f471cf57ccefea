"""*Guards*: changes to the candidates' odds, where logs reward what a person would reject."""

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints
from starcast_core.kernels.best import place_of
from starcast_core.kernels.compiling import step
from starcast_core.kernels.vectors import prefetch
from starcast_core.ranking.channels import SIMILAR, Channels, Method
from starcast_core.ranking.kinds import LIKED, NEUTRAL
from starcast_core.ranking.queries import CANDIDATES, Predictor
from starcast_core.ranking.stages.arrays import Candidates, Contents, Feedback, Taste
from starcast_core.ranking.stages.feedback import star_of
from starcast_core.ranking.stages.scoring import odds_of_share
from starcast_core.ranking.stages.sums import span_of

_SUNK = 6.0
"""This much less in log odds puts a movie below nearly every other candidate."""

_BORROWED_WEIGHT = 10.0
"""Of a cold movie's borrowed links, beside its content similarity."""

_ODDS_PER_STAR = 0.3
"""What a star of predicted rating adds."""

_POPULARITY_DISCOUNT, _FEW_USERS = 0.2, 20
"""In log odds, for each factor of e in a movie's users beyond a few."""

_STARS_BELOW_MEAN = 0.42
"""A movie that is predicted so far below the user's mean is sunk, unless they would like it."""

_NEIGHBOURS, _MOST_DISLIKES, _MOST_LIKES = 30, 15, 40
"""So many of the movies most similar to each of so many dislikes, and likes, are looked at."""

_DISLIKE_ODDS, _SHORT_HISTORY = 3.0, 10

_QUOTA, _QUOTA_PLACES = 0.8, 30
"""A clear taste gets this much of its share of the history, less one movie, at each of the
first so many places."""


@step
def place_cold(
    candidates: Candidates, count: int, channels: tuple[int, Ints], counts: Ints, contents: Contents
) -> None:
    """The network never saw a cold movie. One gets the best odds, less for its lack of likeness.

    `channels` has the one that gives content similarities, and the methods of all.
    """
    best, size, odds = -1e9, len(counts), candidates.odds
    for slot, movie in enumerate(candidates.rows[:count]):
        if movie < size and counts[movie] > 0:
            best = max(best, odds[slot])
    for slot, movie in enumerate(candidates.rows[:count]):
        if movie >= size or counts[movie] == 0:
            index, row = (
                (contents.fitted, movie) if movie < size else (contents.added, movie - size)
            )
            likeness = candidates.scores[channels[0], slot]
            for channel, method in enumerate(channels[1]):
                if method == Method.COLD_LINKS:
                    likeness += _BORROWED_WEIGHT * candidates.scores[channel, slot]
            share = np.tanh(likeness) * index.cold_weights[row]
            odds[slot] = (best if best > -1e9 else 0) + odds_of_share(share)


@step
def heed_predictions(
    predictor: Predictor, query: int, taste: Taste, bounds: Floats, rows: Ints, odds: Floats
) -> None:
    """Prefer what the user would rate higher, and sink what they would rate well below usual."""
    if not len(predictor.baseline):
        return
    factors, star = predictor.user_factors[query], star_of(bounds)
    least = min(taste.mean_rating - _STARS_BELOW_MEAN * star, bounds[-1] - star / 4)
    for movie in rows:
        row = min(movie, len(predictor.baseline) - 1)
        for at in range(0, len(factors), 16):
            prefetch(predictor.movie_factors, row * len(factors) + at)
    for slot, movie in enumerate(rows):
        row = min(movie, len(predictor.baseline) - 1)
        rating, of_movie = predictor.baseline[row], predictor.movie_factors[row]
        for at in range(len(factors)):
            rating += factors[at] * of_movie[at]
        odds[slot] += _ODDS_PER_STAR * (rating - bounds[-1]) / star
        if taste.ratings and rating < least:
            odds[slot] -= _SUNK + (least - rating) / star


@step
def discount_bestsellers(counts: Ints, rows: Ints, odds: Floats) -> None:
    """For a new visit where there are dated ratings. Predictions favour what everyone knows."""
    for slot, movie in enumerate(rows):
        if movie < len(counts):
            odds[slot] -= _POPULARITY_DISCOUNT * np.log(np.float32(1 + counts[movie] / _FEW_USERS))


@step
def heed_dislikes(
    channels: Channels, entries: Array, size: int, candidates: Candidates, spare: Floats
) -> None:
    """Lower a movie by as much as it is nearer to one that they disliked than to any they liked."""
    near_disliked, near_liked = spare[: 2 * CANDIDATES], spare[2 * CANDIDATES : 4 * CANDIDATES]
    if _find_nearness(channels, entries, size, False, candidates.slots, near_disliked):
        _find_nearness(channels, entries, size, True, candidates.slots, near_liked)
        for slot in range(CANDIDATES):
            candidates.odds[slot] -= _DISLIKE_ODDS * max(near_disliked[slot] - near_liked[slot], 0)


@step
def _find_nearness(
    channels: Channels, entries: Array, size: int, of_liked: bool, slots: Ints, nearness: Floats
) -> bool:
    """By slot, from 0 to 1: how high it is among the links of any liked, or disliked, movie.

    The channels of `similar` are looked at, and all others for a short history. Return whether
    there is any such movie.
    """
    nearness[:] = 0
    links, count = channels.links, 0
    for channel, method in enumerate(channels.methods):
        if method == Method.MOVIE_LINKS and (
            channels.blends[SIMILAR, channel] >= 1 or len(entries) <= _SHORT_HISTORY
        ):
            count = 0
            for entry in entries:
                level = entries[entry.origin].level
                if entry.movie < size and (level >= LIKED if of_liked else level < NEUTRAL):
                    start, stop = span_of(
                        links, channels.first_sources[channel] + entry.movie, _NEIGHBOURS
                    )
                    for at in range(start, stop):
                        slot = slots[np.uint32(links.targets[at])]
                        nearness[slot] = max(
                            nearness[slot], 1 - np.float32(at - start) / _NEIGHBOURS
                        )
                    count += 1
                    if count == (_MOST_LIKES if of_liked else _MOST_DISLIKES):
                        break
    return count > 0


@step
def lift_originals(originals: Ints, feedback: Feedback, candidates: Candidates, count: int) -> None:
    """Give an unseen original the odds of its sequel, if those are higher."""
    for slot, movie in enumerate(candidates.rows[:count]):
        original = _unseen_original(originals, feedback, movie)
        while original != UNKNOWN and candidates.slots[original] < CANDIDATES:
            at = candidates.slots[original]
            candidates.odds[at] = max(candidates.odds[at], candidates.odds[slot])
            original = _unseen_original(originals, feedback, original)


@step
def hold_back_sequels(
    originals: Ints, feedback: Feedback, candidates: Candidates, count: int
) -> None:
    """Put a sequel below its unseen original. Sink it if that is no candidate, or was disliked."""
    odds = candidates.odds
    for slot, movie in enumerate(candidates.rows[:count]):
        original, steps = originals[movie] if movie < len(originals) else UNKNOWN, 1
        while original != UNKNOWN:
            position, at = feedback.entry_of[original], candidates.slots[original]
            if position != 0:
                if position > 0 and feedback.entries[position - 1].level < NEUTRAL:
                    odds[slot] -= _SUNK
                break
            odds[slot] = (
                min(odds[slot], odds[at] - 0.1 * steps) if at < CANDIDATES else odds[slot] - _SUNK
            )
            original, steps = originals[original], steps + 1


@step
def _unseen_original(originals: Ints, feedback: Feedback, movie: int) -> int:
    original = originals[movie] if movie < len(originals) else UNKNOWN
    return int(original) if original != UNKNOWN and feedback.entry_of[original] == 0 else UNKNOWN


@step
def keep_clear_tastes(
    ranked: Ints, rows: Ints, genre_bits: Array, shares: Floats, listed: Floats
) -> None:
    """Move movies up, wherever a clear taste has fallen behind its quota.

    `ranked` has the candidates' keys, best first, whose places are slots. This is a simple form of
    Steck's calibration (2018), which leaves users of mixed tastes alone.
    """
    clear = 0
    for genre in range(len(shares)):
        listed[genre], clear = 0, clear + (shares[genre] > 0)
    for place in range(min(len(ranked), _QUOTA_PLACES) if clear else 0):
        wanted, lag = 0, 1.0
        for genre in range(len(shares)):
            if _QUOTA * shares[genre] * (place + 1) - listed[genre] > lag:
                wanted, lag = 1 << genre, _QUOTA * shares[genre] * (place + 1) - listed[genre]
        found = place
        while (
            wanted and found < len(ranked) and not _bits(ranked[found], rows, genre_bits) & wanted
        ):
            found += 1
        if found < len(ranked):
            for at in range(found, place, -1):
                ranked[at], ranked[at - 1] = ranked[at - 1], ranked[at]
        bits = _bits(ranked[place], rows, genre_bits)
        for genre in range(len(shares)):
            listed[genre] += (bits >> genre) & 1


@step
def _bits(key: int, rows: Ints, genre_bits: Array) -> int:
    movie = rows[place_of(key)]
    return int(genre_bits[movie]) if movie < len(genre_bits) else 0
