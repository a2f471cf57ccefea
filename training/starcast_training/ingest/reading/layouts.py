"""Layouts that we know and do not read. Each is refused with a command that converts it."""

import re
import shlex
import sys
from typing import NoReturn

from starcast_core.errors import InputError
from starcast_training.ingest.reading.table import Table

_NETFLIX = (
    """awk -F: 'BEGIN {print "movie,user,rating,date"} """
    """NF == 2 {movie = $1; next} {print movie "," $0}' FILE > long.csv"""
)
_MATRIX_MARKET = (
    "import pandas, scipy; m = scipy.sparse.coo_array(scipy.io.mmread('FILE')); "
    "pandas.DataFrame(dict(user=m.row + 1, movie=m.col + 1, rating=m.data)).to_csv('long.csv')"
)
_STACK = ".stack().dropna().rename_axis(['user', 'movie']).rename('rating').to_csv('long.csv')"


def refuse_by_text(label: str, sample: str) -> None:
    """Raise InputError if these first lines of a file are in a layout that we do not read."""
    if re.match(r"\d+:\n\d+,\d", sample):
        _refuse(f"{label} has the Netflix Prize's layout, a block for each movie.", _NETFLIX)
    if sample.lower().startswith("%%matrixmarket"):
        _refuse(f"{label} is in the Matrix Market layout.", _python(_MATRIX_MARKET))


def refuse_wide_sheet(table: Table, has_header: bool) -> NoReturn:
    """Raise the InputError for a table that seems to have a column for each movie."""
    read = "read_csv('FILE', sep=None, engine='python'" if table.delimiter else "read_excel('FILE'"
    labels = "index_col=0" if has_header else "header=None"
    if not has_header and all(map(_begins_with_its_count, table.head)):  # As Jester's rows do.
        labels += f", usecols=range(1, {len(table.header)})"
    command = _python(f"import pandas; pandas.{read}, {labels}, dtype=str){_STACK}")
    _refuse(
        f"{table.label} looks like a wide sheet, with a row for each user and a column for each "
        "movie. If it is not, choose with --user-column, --movie-column and --rating-column.",
        command if table.head else f"frame{_STACK}  # In pandas, with the users as the index.",
        "\nAdd --unrated VALUE if a value such as 99 means 'not rated'."
        + " If a column has the users' ids, add a header first." * (not has_header),
    )


def _begins_with_its_count(row: list[str]) -> bool:
    return row[0] == str(sum(cell not in ("", "99") for cell in row[1:]))


def _python(code: str) -> str:
    """The command that runs this code in our own Python, which has pandas and SciPy."""
    return f'{shlex.quote(sys.executable)} -c "{code}"'


def _refuse(cause: str, command: str, afterword: str = "") -> NoReturn:
    raise InputError(
        f"{cause}\nWe need a row for each rating. Convert it as follows, and import "
        f"long.csv:\n  {command}{afterword}"
    )
