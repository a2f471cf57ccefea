"""What the values say of which column holds the movies' ids, where names and order may mislead."""

import re
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from starcast_core.errors import InputError
from starcast_training.ingest.reading.columns import listing
from starcast_training.ingest.reading.ids import EncodedColumn, matching
from starcast_training.ingest.reading.roles import ANY_ID, USER, plain
from starcast_training.ingest.reading.table import FileSummary, Table

_MOVIE_ID = (
    r"^(B0[0-9A-Z]{8}|\d{9}X|97[89]\d{10}|(?i:(tt|i|m|item|movie|book|product|sku)[-_]?\d+))$"
)
_USER_ID = r"^(A[0-9A-Z]{9,}|\S+@\S+\.\w+|(?i:(u|ur|user|customer)[-_]?\d+))$"
"""Ids that show what they are: ASINs, ISBNs and IMDb's; Amazon's reviewers and e-mail addresses."""

_OTHER_THAN_A_MOVIES = r"id|.*(review|rating|row|order|session|user|customer|zip|post|country).*"


class Known(NamedTuple):
    """The ids of the movies that an import rates, and of those that the store describes."""

    rated: Set[str]
    stored: Set[str]


def _share(texts: pa.Array, pattern: str) -> float:
    return float(matching(texts, pattern).mean())


def _swapped(label: str, sign: str) -> InputError:
    return InputError(
        f"{label} has no header, and the movie may come before the user: {sign}. If it does, add "
        "--movie-column 1 --user-column 2. If not, add --user-column 1 --movie-column 2."
    )


def check_order_by_shape(label: str, users: EncodedColumn, movies: EncodedColumn) -> None:
    """Raise InputError if the ids of a table with no header look more like the other column's."""
    swapped = _share(users.texts, _MOVIE_ID) + _share(movies.texts, _USER_ID)
    if swapped > 0.5 + _share(users.texts, _USER_ID) + _share(movies.texts, _MOVIE_ID):
        raise _swapped(label, f"its first row begins {users.text(0)!r}, {movies.text(0)!r}")


def check_order_by_counts(
    label: str, users: Set[str], movies: Set[str], rows: int, catalogue: Set[str], is_first: bool
) -> None:
    """Raise InputError if the `users` of a table with no header are more likely its movies.

    They are if the `catalogue` has nearly all of them, and under half of the `movies`. In a store's
    first import, they may also be if there are few of them and hardly two rate the same movie.
    """
    first, second = (len(ids & catalogue) / len(ids) for ids in (users, movies))
    if first >= 0.95 and second < 0.5:
        raise _swapped(label, "the first column matches the movies' ids better than the second")
    is_lopsided = len(users) > 2 and len(movies) > max(0.97 * rows, 8 * len(users))
    if is_first and is_lopsided and second < 0.5:
        raise _swapped(label, f"its columns have {len(users):,} and {len(movies):,} distinct ids")


def check_uid(label: str, unread: Sequence[str], users: EncodedColumn) -> None:
    """Raise InputError if a column named `uid` is unique to each row, and another names users."""
    others = [name for name in unread if re.fullmatch("|".join(USER.names), plain(name))]
    if others and len(users.texts) == len(users.codes) > 1:
        raise InputError(
            f"{label}: no uid comes twice, so it may be the row's and not the user's. Choose with "
            f"--user-column, among: uid, {', '.join(others)}."
        )


def check_title(
    label: str, unread: Sequence[str], users: EncodedColumn, titles: EncodedColumn
) -> None:
    """Raise InputError if a column taken for the movie by the name `title` may be a review's.

    It may if another column could be the movie's id, or if most of its values are unique.
    """
    ids = [
        name
        for name in unread
        if re.fullmatch(ANY_ID, plain(name)) and not re.fullmatch(_OTHER_THAN_A_MOVIES, plain(name))
    ]
    are_unique = len(titles.texts) > max(len(titles.codes) / 2, 4) and len(users.texts) > 1
    if ids or (unread and are_unique):
        raise InputError(
            f"{label}: a title such as {titles.text(0)[:40]!r} may be a review's, or fit several "
            f"movies. Choose with --movie-column, among: {', '.join(ids or unread[:20])}, title."
        )


def choose_id(
    table: Table, columns: Mapping[int, Set[str]], named: Sequence[int], known: Known
) -> int:
    """The position of a movies table's id column. Raises InputError if that is in doubt.

    `columns` has the values of each that it may be, and `named` those that their name or place
    suggests. The column must hold the most of each set of `known` ids.
    One that is not named must also hold nearly all, where no named one holds over half.
    """
    shares = {
        at: np.array([len(ids & own) / len(own) for own in known if own] or [0])
        for at, ids in columns.items()
    }
    has_id_name = {at for at in columns if re.fullmatch(ANY_ID, plain(table.header[at]))}
    rivals = sorted({*named, *has_id_name, *(at for at in columns if shares[at][0] == 1)})
    leaders = [at for at in rivals if all((shares[at] >= shares[own]).all() for own in rivals)]
    best = [at for at in leaders if at in named] or leaders
    if len(best) == 1 and (at := best[0]) in named:
        return at
    if len(best) == 1 and shares[at].min() >= 0.9:
        may_overrule = at in has_id_name or not named or not any(table.header)
        if may_overrule and all(shares[own].min() <= 0.5 for own in named):
            return at
    found = "".join(f"{shares[at][0]:.0%} are in {table.name_of(at)}, " for at in rivals[:5])
    found = (
        f"Of the rated movies, {found or 'no column has all, '}so choose"
        if any(known)
        else "Choose"
    )
    raise InputError(
        f"{table.label}: we cannot tell which column has the movies' ids. {found} with "
        f"--movies-id-column, among: {listing(table)}."
    )


def check_join(
    table: Table, at: int, ids: Set[str], rated: Set[str], ratings_file: FileSummary
) -> None:
    """Raise InputError if a movies table's ids, at this position, seem to be of another kind.

    They do if they match few of the `rated` ones that the store lacks, and either the ratings have
    another column of their name, or they have no telling name and match as any numbers might.
    """
    name, matches = table.name_of(at), len(ids & rated)
    if matches >= 0.8 * min(len(ids), len(rated)):
        return
    found = f"{table.label}: only {matches:,} of the {len(rated):,} rated movies are in {name!r}."
    keep = f"If they are the same ids, add --movies-id-column {at + 1}."
    twins = [own for own in ratings_file.ignored_columns if plain(own) == plain(name) != "id"]
    if twins:
        raise InputError(f"{found} To join on that column, add --movie-column {twins[0]!r}. {keep}")
    is_generic = plain(name) == "id" != plain(ratings_file.columns["movie"])
    if is_generic and matches and len(ids) >= len(rated) >= 10:
        raise InputError(
            f"{found} Those may match by chance, and get the wrong titles: if the ids are of two "
            f"kinds, translate them or leave this file out. {keep}"
        )
