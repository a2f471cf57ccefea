"""Files as people have them read as the clean file does."""

import csv
import gzip
import io
import json
import sqlite3
import zipfile
from datetime import UTC, datetime

import numpy as np
import openpyxl
import pandas as pd
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from starcast_core.data.catalogue import Movie
from starcast_core.data.scale import Scale
from starcast_core.options import ReadOptions
from starcast_training.ingest.reading.movies import read_movies
from starcast_training.ingest.reading.pairs import read_pairs
from starcast_training.ingest.reading.ratings import read_ratings
from starcast_training.ingest.writing import write_table
from tests.data.reading import read
from tests.world import rows_of, table_of

CLEAN = [("007", "12e3", 4.5, 1_700_000_000), ("NA", "034545104X", 1.0, 1_600_041_600)]
HEADER = ["user_id", "movie_id", "rating", "timestamp"]


@pytest.mark.parametrize(
    "text",
    [
        "007,12e3,4.5,1700000000\nNA,034545104X,1,1600041600",
        "007::12e3::4.5::1700000000\nNA::034545104X::1::1600041600\n",
        "007  12e3 4.5 1700000000000\n NA 034545104X  1 1600041600000\n",
        "User-ID;ISBN;Book-Rating;Date\r"
        "007;12e3;4,5;14.11.2023 22:13:20\rNA;034545104X;1;14.09.2020\r",
        "Our ratings\n\n,reviewerID,overall,asin,text,unixReviewTime\n"
        '0,007,4.5,12e3,"Good, ""very""\nindeed",1700000000\n'
        ",,,,,\n1,NA,1.0,034545104X,,1600041600.0\n",
        "sep=|\nstars | item_id | userId | created_at\n"
        "4.5 | 12e3 | 007 | 2023-11-14T23:13:20+01:00\n"
        "1 | 034545104X | NA | 2020-09-14\n",
        'user,movie,score,date,\n007, "12e3",4.5,"Nov 14, 2023 10:13:20 PM",\n'
        "NA,034545104X,1,9/14/20,\n",
        '{"user":"007","item":"12e3","rating":4.5,"ts":1700000000}\n\n'
        '{"rating":"1","user":"NA","item":"034545104X","ts":"2020-09-14T00:00:00Z","x":[1]}\n',
    ],
)
def test_spellings(file, text):
    assert read(file(text)) == CLEAN


texts = st.text(
    st.characters(categories=["L", "N", "P", "S"]) | st.just(" "), min_size=1, max_size=8
)
ids = st.sampled_from(["007", "7", "NA", "12e3", "a@b.c", "é", "x y"]) | texts.map(
    lambda t: f"i{t}d"
)
tables = st.dictionaries(
    st.tuples(ids, ids),
    st.tuples(
        st.integers(-20, 20).map(lambda n: n / 2), st.none() | st.integers(2 * 10**8, 4 * 10**9)
    ),
    min_size=1,
    max_size=12,
).map(lambda cells: sorted((*pair, *rest) for pair, rest in cells.items()))
CLOCKS = [
    str,
    lambda t: f"{t}000",
    lambda t: datetime.fromtimestamp(t, UTC).isoformat(),
    lambda t: f"{datetime.fromtimestamp(t, UTC):%d %B %Y, %I:%M:%S %p}",
]


@settings(max_examples=200)
@given(
    rows=tables,
    delimiter=st.sampled_from(",;\t| "),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    order=st.permutations(range(4)),
    clock=st.sampled_from(CLOCKS),
    point=st.sampled_from(".,"),
    title=st.sampled_from(["", "Ratings, as of May\n\n"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_any_table_in_any_text_form(
    tmp_path_factory, rows, delimiter, ending, quoting, encoding, order, clock, point, title, pack
):
    text = io.StringIO(newline="")
    text.write(title)
    quoting = csv.QUOTE_ALL if delimiter == " " else quoting
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    cells = [(u, m, str(r).replace(".", point), clock(t) if t else "") for u, m, r, t in rows]
    writer.writerows([row[at] for at in order] for row in (HEADER, *cells))
    path = tmp_path_factory.mktemp("form") / "ratings"
    path.write_bytes(pack(text.getvalue().encode(encoding)))
    assert read(path, Scale(-10, 10)) == rows


@settings(max_examples=40)
@given(rows=tables, form=st.sampled_from(["parquet", "jsonl", "xlsx", "frame", "sqlite", "zip"]))
def test_any_table_in_any_other_form(tmp_path_factory, rows, form):
    source, options = tmp_path_factory.mktemp("form") / "ratings", {}
    if form == "parquet":
        parquet.write_table(table_of(rows), source)
    elif form == "frame":
        source = table_of(rows).to_pandas()
    elif form == "xlsx":
        book = openpyxl.Workbook()
        book.active.append(HEADER)
        for *cells, time in rows:
            book.active.append(
                [*cells, time and datetime.fromtimestamp(time, UTC).replace(tzinfo=None)]
            )
        book.save(source)
    elif form == "sqlite":
        with sqlite3.connect(source) as database:
            database.execute("CREATE TABLE t (user, item, stars, date)")
            database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
        source, options = f"sqlite:///{source}", {"query": "SELECT * FROM t"}
    else:
        lines = "".join(json.dumps(row) + "\n" for row in table_of(rows).to_pylist())
        source.write_text(lines)
        if form == "zip":
            with zipfile.ZipFile(source, "w") as archive:
                archive.writestr("export/anything.jsonl", lines)
                archive.writestr("__MACOSX/._anything.jsonl", "junk")
    assert read(source, Scale(-10, 10), **options) == rows


@given(
    st.lists(
        st.text("=+-@'\"1.0E, ;a\u00a0", min_size=1).map(lambda t: t.strip() or "x"),
        min_size=1,
        unique=True,
    )
)
def test_what_we_write_stays_text_and_reads_back(tmp_path_factory, ids):
    rows, path = (
        sorted((id_, id_, -1.5, None) for id_ in ids),
        tmp_path_factory.mktemp("w") / "a.csv",
    )
    write_table(path, [table_of(rows)])
    for cell, *_ in csv.reader(path.open(encoding="utf-8")):
        assert cell[0] not in "=+@" and (cell[0] != "-" or cell[1:].isdigit() or cell == "-")
    assert read(path, Scale(-2, 2)) == rows


def test_windows_1252_that_shows_only_late(file):
    lines = "".join(f"user-{n},some-movie,3\n" for n in range(60_000)) + "zoé,Œuvre,5\n"
    assert read(file(lines.encode("cp1252")))[-1] == ("zoé", "Œuvre", 5, None)


def test_ids_from_floats(file):
    assert read(file("1.0,7.0,4\n2.0,7.5,4\n")) == [("1", "7.0", 4, None), ("2", "7.5", 4, None)]
    frame = pd.DataFrame({"user": [1.0, 1e15], "movie": [3, "x"], "rating": np.float32([3.7, 4])})
    assert read(frame) == [("1", "3", 3.7, None), (str(10**15), "x", 4, None)]


def test_the_later_timestamp_wins_and_else_the_later_row(file):
    text = "a,x,1,20\na,x,2,10\nb,x,1,5\nb,x,2,5\nc,x,1,\nc,x,2,\nd,x,1,9\nd,x,2,\n"
    found = read_ratings(file(text), ReadOptions())
    assert [row[2] for row in rows_of(found.table())] == [1, 2, 2, 2] and found.duplicates == 4


@pytest.mark.parametrize(
    ("low", "high", "step"),
    [(0.5, 5, 0.5), (1, 5, 1), (0, 10, 1), (1, 100, 1), (-10, 10, 0.25), (1, 7, 1)],
)
def test_scales_are_told_from_the_values(low, high, step):
    values = np.random.default_rng(0).choice(np.arange(low, high + step, step), 2000)
    columns = {"user": range(2000), "movie": range(2000), "rating": values}
    assert read_ratings(columns, ReadOptions()).scale == Scale(low, high)


def test_options_name_the_columns(file):
    path = file("wer;was;note;wann\n007;12e3;4,5;01/02/2024\n")
    named = {"user_column": "wer", "movie_column": "2", "rating_column": "Note", "time_column": "4"}
    assert read(path, **named, date_order="dmy") == [("007", "12e3", 4.5, 1_706_745_600)]
    assert read(file("x,4,a,b,c\n"), user_column="3", movie_column="1", rating_column="2") == [
        ("a", "x", 4, None)
    ]


def test_a_query_on_postgresql_cannot_write(postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as database:
        database.execute(
            "CREATE TABLE t AS SELECT 7 AS user_id, 'x%' AS book_id, 4.50 AS stars, "
            "timestamptz '2023-11-14 23:13:20+01' AS created_at"
        )
    assert read(url, query="SELECT * FROM t WHERE book_id LIKE 'x%'") == [
        ("7", "x%", 4.5, 1_700_000_000)
    ]
    with pytest.raises(Exception, match="Cannot use the database"):
        read(url, query="DELETE FROM t RETURNING *")


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("a,x\nb,y\n", None),
        ("1,2,4\n1,3,5\n", None),
        ("1,2,1700000000\n1,3,1700000000\n", 1_700_000_000),
        ("1\t2\t4\t1700000000\n1\t3\t4\t1700000000\n", 1_700_000_000),
        ("movie,user\nx,a\nx,a\n", None),
    ],
)
def test_pairs(file, text, time):
    times = read_pairs(file(text), ReadOptions()).times.tolist()
    assert times == [time or -(2**40)] * 2


@pytest.mark.parametrize(
    "content",
    [
        '1::"Léon" (1994)::Action|Drama\n2::Untitled::\n'.encode("latin-1"),
        'movieId,title,genres\n1,"""Léon"" (1994)",Action|Drama\n2,Untitled,(no genres listed)\n',
        'Year;Name;ID;Genres\n1994.0;"""Léon"" (1994)";1;[\'Action\', \'Drama\']\n;Untitled;2;\n',
    ],
)
def test_movies(file, content):
    expected = [Movie("1", '"Léon" (1994)', 1994, ("Action", "Drama")), Movie("2", "Untitled")]
    assert read_movies(file(content))[0] == expected


def test_a_title_is_no_header(file):
    assert (
        len(read_movies(file("1::Heat (1995)::Crime\n2::The Movie Name (1996)::Drama\n"))[0]) == 2
    )


def test_a_movielens_100k_movies_file(file):
    line = "1|Misérables, Les (1995)|01-Jan-1995||http://x|0|1|0|0|0|0|0|0|1" + "|0" * 10 + "\n"
    expected = Movie("1", "Misérables, Les (1995)", 1995, ("Action", "Drama"))
    assert read_movies(file(line.encode("latin-1"), "u.item"))[0] == [expected]
