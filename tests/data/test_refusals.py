"""Bad and ambiguous files are refused in words."""

import gzip
import io
import random
import zipfile

import numpy as np
import pytest

from starcast_core.data.scale import Scale
from starcast_core.errors import InputError
from starcast_core.options import ReadOptions
from starcast_training.ingest.reading.ratings import read_ratings
from tests.data import fuzz
from tests.world import rows_of

GOOD = "user,movie,rating,timestamp\n" + "".join(f"u{n},m,{1 + n % 5},{n}\n" for n in range(30))
PLAYS = np.random.default_rng(0).zipf(1.8, 500).clip(max=90)


def zipped(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


CASES = {
    "line 32: the rating is missing": GOOD + "a,b,,1\n",
    "line 33: the rating 'good' is not a number": GOOD + "\na,b,good,1\n",
    "line 32: the rating 'nan'": GOOD + "a,b,nan,1\n",
    "line 32: the rating 45 is outside the scale, 1 to 5": GOOD + "a,b,45,1\n",
    "line 32: the rating -1 is outside": GOOD + "a,b,-1,1\n",
    "line 32: the user id is missing": GOOD + ",b,4,1\n",
    "line 32: the movie id .* is longer than the limit": GOOD + f"a,{'b' * 257},4,1\n",
    "line 32: the user id .* has a control character": GOOD + "a\x01,b,4,1\n",
    "line 32: the movie id .* has been rounded": GOOD + "a,9.78031E+12,4,1\n",
    "line 32: 5 fields where 4": GOOD + "a,b,4,5,1\n",
    "line 32: 3 fields where 4": GOOD + "a,b,4",
    "line 32: the timestamp 'soon' is not a date": GOOD + "a,b,4,soon\n",
    "line 32: the timestamp '2023-02-30' is not a date": GOOD + "a,b,4,2023-02-30\n",
    "line 32: the timestamp .* is outside the years": GOOD + "a,b,4,9000000000\n",
    "line 32: a quote is not closed": GOOD + 'a,"b,4,1\nc,d,4,1\n',
    "line 4: the rating 'x'": 'user,movie,rating,text\na,b,4,"two\nlines"\nc,d,x,\n',
    "line 1: the rating 'four'": "1,2,four,100\n1,3,4,100\n",
    "line 2: JSON Lines": '{"user": 1, "movie": 2, "rating": 3}\n{"user": \n',
    "line 1: the rating 'True'": '{"user": 1, "movie": 2, "rating": true}\n',
    "line 32: over 1,048,576 characters": GOOD + "x" * 3_000_000,
    "data above its header": "ann,x,4\nuser,movie,rating\nzoe,x,5\n",
    "has no rows": "user,movie,rating\n\n",
    "ratings has no rows": "",
    "could be 'rating' or 'score'.*--rating-column": "user,movie,rating,score\na,b,1,2\n",
    "no user column among: wer, was.*--user-column": "wer,was,note\n1,2,3\n",
    "no header, and 5 columns": "0,101,2,3,4\n1,101,300,3,4\n",
    "look like counts.*--scale": "".join(f"u{n},m,{plays}\n" for n, plays in enumerate(PLAYS)),
    "cannot be told apart.*--date-order": "user,movie,rating,date\na,b,4,01/02/2024\n",
    "spreadsheet's days.*--time-unit": "user,movie,rating,date\na,b,4,45000\n",
    "could be years.*--date-format": "user,movie,rating,date\na,b,4,2019\n",
    "truncated or damaged archive": gzip.compress(GOOD.encode())[:-20],
    "is a truncated or damaged archive": zipped(ratings=GOOD)[:-30],
    "damaged Parquet": b"PAR1" + bytes(100),
    "holds a, b. Give the one file": zipped(a=GOOD, b=GOOD),
    "unpacks to more than the limit": gzip.compress(bytes(70 * 2**20), 1),
    "is not text": bytes(range(128)) * 10,
}


@pytest.mark.parametrize("cause", CASES)
def test_refusal(cause, tmp_path):
    content = CASES[cause]
    (tmp_path / "ratings").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=cause):
        read_ratings(tmp_path / "ratings", ReadOptions())


def test_skipped_rows_go_to_a_file_that_imports_once_mended(tmp_path):
    (tmp_path / "a.csv").write_text(GOOD + "=a,b,45,2024-05-17\nc,d,good,\n")
    read = read_ratings(tmp_path / "a.csv", ReadOptions(), bad_rows_file=tmp_path / "bad.csv")
    assert (len(read.codes), read.file.skipped) == (30, 2)
    bad = (tmp_path / "bad.csv").read_text()
    assert "'=a" in bad and "32" in bad and "outside the scale" in bad
    (tmp_path / "bad.csv").write_text(bad.replace('"45"', "4.5").replace('"good"', "4"))
    mended = read_ratings(tmp_path / "bad.csv", ReadOptions())
    assert rows_of(mended.table()) == [("=a", "b", 4.5, 1_715_904_000), ("c", "d", 4, None)]


@pytest.mark.parametrize(
    ("store", "cause"), [(Scale(1, 3), "Convert them"), (Scale(0, 10), "--scale 0 10")]
)
def test_a_file_on_another_scale_than_the_stores(store, cause):
    columns = {"user": range(100), "movie": range(100), "rating": np.arange(100) % 5 + 1}
    with pytest.raises(InputError, match=cause):
        read_ratings(columns, ReadOptions(), store_scale=store)


def test_mutated_files_are_read_or_refused():
    chance = random.Random(0)
    outcomes = [fuzz.check(fuzz.mutant(chance)) for _ in range(400)]
    assert 0 < sum(outcomes) < len(outcomes)
