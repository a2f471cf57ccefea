"""Tables as plain text, for a terminal, a log or a notebook."""

import io
import re
import sys
from collections.abc import Sequence

_NUMERIC = re.compile(r"[-+\d.,% ]*")


def tabulate(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The table with no border, colour or wrapping. Columns of numbers align right."""
    from rich.console import Console  # The service has reports too, and prints none.
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for name, *cells in zip(header, *rows, strict=True):
        table.add_column(name, justify="right" if all(map(_NUMERIC.fullmatch, cells)) else "left")
    for row in rows:
        table.add_row(*row)
    text = io.StringIO()
    Console(
        file=text,
        width=sys.maxsize,
        color_system=None,
        force_jupyter=False,
        markup=False,  # Users' ids and titles stay text.
        emoji=False,
    ).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
