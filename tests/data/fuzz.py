"""A fuzz target for the reader: any bytes are either read soundly or refused in words.

python -m tests.data.fuzz SECONDS [SEED]
"""

import gzip
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

from starcast_core.data.limits import ID_PATTERN
from starcast_core.data.times import EARLIEST, LATEST
from starcast_core.errors import InputError
from starcast_core.options import ReadOptions
from starcast_training.ingest.reading.movies import read_movies
from starcast_training.ingest.reading.pairs import read_pairs
from starcast_training.ingest.reading.ratings import read_ratings
from tests.world import rows_of

SEEDS = [
    b"userId,movieId,rating,timestamp\n1,2,4.5,1700000000\n007,x,1,1600000000000\n",
    b"Title\n\nUser;ISBN;Stars;Date\r\n"
    b'"a;b";1.0;4,5;14.11.2023 22:13\r\nb;2.0;3;1/2/24 1:02 PM\r\n',
    b"1::2::3::978300760\n1::3::5::20240517\n",
    b"1 2 3\n4 5 1\n",
    b"user|item|score|date\na|b|-10|2023-11-14T23:13:20+01:00\nc|d|10|Tue, 14 Nov 2023\n",
    b'{"user":1,"item":"a","rating":4,"ts":null}\n{"user":2.0,"item":[1],"rating":1e0}\n',
    b'[{"user": 1, "movie": "a", "rating": 4, "genres": [{"name": "A"}], "id": NaN}]',
    b"{'user': 1, 'asin': 'a', 'overall': 4, 'categories': [['A']], 'time': '09 13, 2009'}\n",
    b'1,2001,Salt, Smoke\n2,NULL,"A \\"b\\""\n',
    b"Const,Your Rating,Date Rated,Title,Year\ntt1,7,2021-01-02,A,2001\n",
    b"id\ttitle\tgenres\tyear\n1\tL\xe9on (1994)\t['A', 'B']\t1994\n",
]
PIECES = [
    *(bytes([byte]) for byte in b"\0\n\r\t \"',;:|.-+e=[{0\xff"),
    *(
        text.encode()
        for text in ("\ufeff", "²", "٣", "\u2028", "nan", "inf", "1e999", "9" * 30, "::")
    ),
]


def mutant(chance):
    data = bytearray(chance.choice(SEEDS))
    for _ in range(chance.randrange(1, 5)):
        at, donor = chance.randrange(len(data) + 1), chance.choice(SEEDS)
        piece = chance.choice(
            [b"", chance.choice(PIECES), donor[chance.randrange(len(donor)) :][:12]]
        )
        data[at : at + chance.choice([0, 0, 1, 3, 30])] = piece
    return (
        gzip.compress(data)[: chance.choice([30, 999])] if chance.random() < 0.03 else bytes(data)
    )


def check(data):
    """Whether the bytes were read as ratings. Any error but a refusal is a fault."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="error"):
        path = Path(folder, "file")
        path.write_bytes(data)
        with suppress(InputError):
            read_movies(path)
        with suppress(InputError):
            read_pairs(path, ReadOptions())
        with suppress(InputError):
            read_ratings(path, ReadOptions(user_id="me", unrated=0))
        try:
            read = read_ratings(path, ReadOptions(), bad_rows_file=Path(folder, "bad.csv"))
        except InputError:
            return False
    for user, movie, rating, when in rows_of(read.table()):
        assert re.fullmatch(ID_PATTERN, user) and re.fullmatch(ID_PATTERN, movie)
        assert read.scale.low <= rating <= read.scale.high and EARLIEST <= (when or 0) <= LATEST
    return True


if __name__ == "__main__":
    chance, faults, count = random.Random("".join(sys.argv[2:])), set(), 0
    deadline = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < deadline:
        count += 1
        try:
            check(data := mutant(chance))
        except Exception as error:
            if (place := str(traceback.extract_tb(error.__traceback__)[-1])) not in faults:
                faults.add(place)
                print(data, repr(error), place, sep="\n  ")
    print(f"{count:,} inputs, {len(faults)} kinds of fault")
    sys.exit(bool(faults))
