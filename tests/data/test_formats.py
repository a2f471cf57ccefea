"""JSON, Parquet, workbooks and queries, and the layouts that must be converted first."""

import json
import re
import subprocess
import uuid
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import psycopg
import pyarrow as pa
import pytest
import scipy
from pyarrow import parquet

from starcast import StarcastError
from starcast_training.ingest.reading import json_records
from tests.data.reading import imported, ratings_of, read

RECORDS = [
    {"user": "007", "item": 1, "rating": 4},
    {"user": "b", "item": 2, "rating": 4.5, "ts": 9},
]
ROWS = [("007", "1", 4, None), ("b", "2", 4.5, 9)]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        json.dumps([RECORDS[0] | {"text": "long " * 300_000}, RECORDS[1]]),
        json.dumps({"count": 2, "results": RECORDS}),
        json.dumps({"anything": RECORDS}, indent=1),
        "\n".join(json.dumps(own | {"price": np.nan, "x": np.inf}) for own in RECORDS),
        "\n".join(json.dumps(own | {"reviews": [{"text": "w" * 50_000}]}) for own in RECORDS),
        "\n".join(map(repr, RECORDS)),
    ],
    ids=range(8),
)
def test_json(file, text):
    assert read(file(text)) == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(RECORDS)[:-9], "cut-off JSON"),
        ("[[1, 2, 3]]", "an object for each"),
        ('[{"user": {"id": 1}, "item": 1, "rating": 4}]', "row 1: the user id .* an object"),
        ('{"user": 1, "item": 1, "rating": NaN}', "the rating is missing"),
        ("{'user': 1, 'item': 1, 'rating': 4}\n{'user': '\\ud83d'}", "line 2: JSON Lines"),
        ("[" * 100_000, "damaged"),
        (json.dumps(RECORDS * 2000), "over the limit.*JSON Lines"),
    ],
    ids=range(7),
)
def test_json_that_is_refused(file, monkeypatch, text, cause):
    monkeypatch.setattr(json_records, "MAX_DOCUMENT", 100_000)
    with pytest.raises(StarcastError, match=cause):
        read(file(text))


def test_decimals_and_bytes_as_ids(tmp_path, postgres):
    key = uuid.UUID(int=2**127 + 5)
    users = pa.array(map(Decimal, ["0", "100", "2.50"]), pa.decimal128(38, 10))
    source = pa.table({"user": users, "item": [b"abc", "é".encode(), key.bytes], "rating": [4] * 3})
    parquet.write_table(source, tmp_path / "r")
    with psycopg.connect(url := postgres.new_database()) as database:
        database.execute("CREATE TABLE t (user_id numeric(38, 10), item bytea, rating numeric)")
        for row in source.to_pylist():
            database.execute("INSERT INTO t VALUES (%s, %s, %s)", list(row.values()))
    expected = [("0", "abc", 4, None), ("100", "é", 4, None), ("2.5", key.hex, 4, None)]
    assert read(tmp_path / "r") == read(source.to_pandas()) == expected
    assert read(url, query="TABLE t") == expected
    query = "SELECT item AS id, ARRAY['A, B'] AS genres FROM t"
    assert imported(source, movies=url, movies_query=query)[1]["abc"].genres == ("A, B",)


def test_a_folder_of_parquet_parts(tmp_path):
    table, folder = pa.table(ratings_of(["007", "12"])), tmp_path / "ratings.parquet"
    parquet.write_to_dataset(table, folder, partition_cols=["movie_id"])
    (folder / "_SUCCESS").touch(), (folder / ".part.crc").write_text("x")
    assert read(folder) == read(table)
    (tmp_path / "movies.csv").write_text("id,title\n007,Bond\n")
    summary, movies = imported(tmp_path)
    assert "2 parts" in summary.files[0].form and movies["007"].title == "Bond"
    parquet.write_table(table.slice(0, 1).drop_columns("rating"), folder / "other.parquet")
    with pytest.raises(StarcastError, match="different columns"):
        read(folder)
    (folder / "_delta_log").mkdir()
    with pytest.raises(StarcastError, match="Delta"):
        read(folder)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#DIV/0!", "#NAME?"])
def test_an_error_cell_is_no_id(tmp_path, file, error):
    rows = [("user", "movie", "rating"), ("a", "x", 4), ("a", error, 5)]
    for source in workbook(tmp_path / "r.xlsx", r=rows), file(f"a,x,4\nb,x,4\na,{error},5\n"):
        with pytest.raises(StarcastError, match=r"3: the movie id .* is a spreadsheet's error"):
            read(source)


def test_one_workbook_may_hold_both_tables(tmp_path):
    path = workbook(tmp_path / "b.xlsx", r=[("a", "007", 4)], m=[("id", "title"), ("007", "Bond")])
    with pytest.raises(StarcastError, match=r"r, m\. Choose one with --movies-sheet"):
        imported(path, movies=path, sheet="r")
    assert imported(path, movies=path, sheet="r", movies_sheet="m")[0].without_metadata == 0


def converted(path, layout, **options):
    """The rows of a file that is refused as this layout, once the message's command has run."""
    with pytest.raises(StarcastError, match=layout) as refusal:
        read(path)
    command = re.search(r"\n  (.*)", str(refusal.value))[1].replace("FILE", path.name)
    subprocess.run(command, shell=True, cwd=path.parent, check=True)
    return read(path.with_name("long.csv"), **options)


def test_the_netflix_prizes_blocks(file):
    rows = converted(file("1:\n50,3,1970-01-02\n2:\n50,5,1970-01-03\n"), "Netflix Prize")
    assert rows == [("50", "1", 3, 86_400), ("50", "2", 5, 172_800)]


def test_a_wide_sheet_whose_rows_begin_with_a_count(file):
    rows = converted(file("3,99,-9.5,2.5,7\n2,4.5,99,99,-1.5\n"), "wide sheet", unrated=99)
    assert [row[2] for row in rows] == [-9.5, 2.5, 7, 4.5, -1.5]


def test_matrix_market(tmp_path):
    scipy.io.mmwrite(tmp_path / "r.mtx", scipy.sparse.coo_array([[0, 4, 0], [5, 0, 0]]))
    rows = converted(tmp_path / "r.mtx", "Matrix Market")
    assert rows == [("1", "2", 4, None), ("2", "1", 5, None)]


@pytest.mark.parametrize("form", ["named", "numbered", "xlsx", "bare"])
def test_a_wide_sheet(tmp_path, form):
    sheet = pd.DataFrame([[4, None, 5, 99, 1], [None, 2, 99, 3, 3]], ["007", "bob"], list("abcde"))
    path = tmp_path / f"wide.{'xlsx' if form == 'xlsx' else 'csv'}"
    if form == "numbered":
        sheet.columns = list("12345")
    elif form == "bare":
        sheet.index, sheet.columns = list("01"), list("01234")
    is_labelled = form != "bare"
    write = sheet.to_excel if form == "xlsx" else sheet.to_csv
    write(path, header=is_labelled, index=is_labelled, **({"sep": ";"} if form == "named" else {}))
    cells = sheet.stack().dropna()
    expected = [(*pair, rating, None) for pair, rating in cells[cells != 99].items()]
    assert converted(path, "wide sheet", unrated=99) == expected
