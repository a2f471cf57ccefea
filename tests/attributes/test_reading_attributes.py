"""Every column of a movies or users table is kept, with the type that its cells show."""

import csv
import json

import pandas as pd
import pytest

from starcast import Starcast, StarcastError
from starcast_core.options import ImportOptions
from starcast_training.ingest.reading.movies import read_movies
from starcast_training.ingest.reading.users import read_users

PROSE = "A boy and his dog walk, very slowly, to the sea"


def column(name, cells, **options):
    """The type and the values of one column."""
    table = {"movie_id": [f"m{n}" for n in range(len(cells))], name: cells}
    read = read_movies(table, ImportOptions(**options)).described
    ((name, kind),) = read.types.items()
    return kind, [fields.get(name) for fields in read.edits.values()]


def attributes_in(starcast, *ids):
    return [starcast.put_movie(id_)["attributes"] for id_ in ids]


@pytest.mark.parametrize(
    ("name", "cells", "kind", "values"),
    [
        ("price", ["3", "4.50", "", "N/A", "-1e3"], "number", [3, 4.5, None, None, -1000]),
        ("price", ["$1,299.00", "£ 5"], "number", [1299, 5]),
        ("price", ["12,5", "1.299,00 €", "1 000"], "number", [12.5, 1299, 1000]),
        ("price", ["1,299", "5"], "label", None),
        ("price", ["5", "call us"], "label", None),
        ("price", ["1.299 €", "950 €"], "label", None),
        ("price", ["1.299", "inf"], "number", [1.299, None]),
        ("ean", ['="0441013597"', '=""'], "label", ["0441013597", None]),
        ("contact", ["+4912345678"], "label", None),
        ("added", ["2024-01-01", "2024-01-02T10:00:00+02:00"], "date", None),
        ("embedding", [[0.5, 1.0], [float("nan"), 1.0]], "vector", [[0.5, 1], None]),
        ("stock", ["0", "1"], "number", [0, 1]),
        ("in_stock", ["0", "1"], "flag", [False, True]),
        ("new", ["Yes", "no", "TRUE", ""], "flag", [True, False, True, None]),
        ("sex", ["F", "F"], "label", None),
        ("shelf", ["007", "12"], "label", None),
        ("tmdbId", ["862", "8844"], "label", None),
        ("region", ["NA", "EU", "NULL"], "label", ["NA", "EU", None]),
        ("added", ["2024-05-17", "2024-05-18 10:00:00"], "date", None),
        ("added", ["17.05.2024", "May 3, 2024"], "date", ["2024-05-17", "2024-05-03"]),
        ("added", ["03/04/2024"], "label", None),
        ("cast", ["Ann Lee|Bo", "Cy"], "labels", [["Ann Lee", "Bo"], ["Cy"]]),
        ("authors", ["Ann Lee, Bo", "Cy"], "labels", [["Ann Lee", "Bo"], ["Cy"]]),
        ("author", ["Lee, Ann", "Cy"], "label", None),
        ("crew", ["[{'id': 1, 'name': 'Ann'}]", "[]"], "labels", [["Ann"], []]),
        ("crew", [["a|b", "c"], None], "labels", [["a|b", "c"], None]),
        ("shelves", ["[28, 12]", "[5]"], "labels", [["28", "12"], ["5"]]),
        ("notes", [PROSE, PROSE + "!", "Short"], "text", None),
        ("embedding", [[0.5, -1.0], None], "vector", [[0.5, -1], None]),
        ("embedding", ["[ 0.5 -1.  2e-1]", "1.5 2 3"], "vector", [[0.5, -1, 0.2], [1.5, 2, 3]]),
        ("floor:label", ["1", "2"], "label", None),
        ("actors:token_seq", ["a b"], "labels", [["a", "b"]]),
    ],
)
def test_types(name, cells, kind, values):
    assert column(name, cells) == (kind, cells if values is None else values)


def test_options_state_a_type_or_leave_a_column_out():
    assert column("added", ["03/04/2024"], date_order="dmy") == ("date", ["2024-04-03"])
    assert column("Floor", ["1"], column_type={"floor": "label"}) == ("label", ["1"])
    table = {"id": ["a"], "title": ["A"], "e1": [1], "e2": [2], "x": [3]}
    read = read_movies(table, ImportOptions(column_type="e*=none")).described
    assert (read.types, read.file.ignored_columns) == ({"x": "number"}, ["e1", "e2"])
    with pytest.raises(StarcastError, match="NAME=TYPE"):
        column("x", ["1"], column_type="x=float")
    with pytest.raises(StarcastError, match="thousands or decimals"):
        column("x", ["1,299"], column_type="x=number")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({f"c{n}": [1] for n in range(1000)}, "over the limit of 200 attributes"),
        ({f"c{n}": [1] for n in range(201)}, "over the limit of 200 attributes"),
        ({"plot": ["x" * 50_001]}, "row 1: plot.*limit of 50,000 characters"),
        ({"v": [[0.5] * 4097]}, "limit of 4,096 numbers"),
        ({"cast": [[f"a{n}" for n in range(1001)]]}, "limit of 1,000 labels"),
        ({f"t{n}": ["x " * 24_000] for n in range(6)}, "limit of 256 KB"),
        ({"hidden": ["perhaps"]}, "hidden, 'perhaps', must be true or false"),
        ({}, "nothing but ids"),
    ],
)
def test_refusals(table, cause):
    with Starcast() as starcast, pytest.raises(StarcastError, match=cause):
        starcast.import_movies({"movie_id": ["a"], **table})


def test_a_doubt_is_noted():
    table = {"id": [1, 2, 3], "price": ["1", "2", "call us"], "added": ["03/04/2024"] * 3}
    notes = " ".join(read_movies(table).described.file.notes)
    assert "price: 'call us' is not a number" in notes and "--date-order" in notes


def test_the_rows_of_variants_do_not_empty_a_product(file):
    text = ",id,Title,Vendor,Price\n0,shirt,Blue Shirt,Acme,9\n1,cap,Cap,,5\n2,shirt,,,11\n"
    edits = read_movies(file(text)).described.edits
    assert edits["shirt"] == {"title": "Blue Shirt", "Vendor": "Acme", "Price": 11}
    assert edits["cap"]["Vendor"] is None


def test_a_release_date_gives_the_year_and_is_kept():
    read = read_movies({"id": ["a"], "release_date": ["1995-10-30"]}).described
    assert read.edits["a"] == {"year": 1995, "release_date": "1995-10-30"}


def test_users_with_and_without_a_header(file):
    read = read_users(file("1::F::25::02460\n2::M::56::70072\n"), ImportOptions(), {})
    assert read.edits["1"] == {"column_2": "F", "column_3": 25, "column_4": "02460"}
    read = read_users(file("Age;Customer ID;title\n31;ada;Dr\n"), ImportOptions(), {})
    assert dict(read.edits) == {"ada": {"Age": 31, "title": "Dr"}}
    with pytest.raises(StarcastError, match="--users-id-column"):
        read_users({"who": ["a"], "age": [3]}, ImportOptions(), {})


def test_what_a_table_leaves_out_is_kept(empty, file):
    whole = {
        "id": ["a", "b"],
        "title": ["A (1990)", "B"],
        "genres": ["War", "War"],
        "category": ["x", "y"],
    }
    empty.import_movies(whole | {"price": [1, 2], "colour": ["red", "blue"]})
    summary = empty.import_movies(
        {"id": ["a", "b", "c"], "Price": [5, 2, None], "category": ["z", "y", "y"]}
    )
    assert summary.of_movies[:3] == (1, 1, 1)
    lines = {"id": "a", "colour": None}, {"id": "b", "attributes": {"price": 7}}
    empty.import_movies(file("\n".join(map(json.dumps, lines))))
    assert attributes_in(empty, "a", "b") == [
        {"category": "z", "price": 5},
        {"category": "y", "price": 7, "colour": "blue"},
    ]
    movie = empty.put_movie("a")
    assert (movie["title"], movie["year"], movie["genres"]) == ("A (1990)", 1990, ["War"])


def test_a_type_stays_until_it_is_changed(empty):
    empty.import_movies({"id": ["a", "b"], "floor": [1, 2]})
    with pytest.raises(StarcastError, match=r"(?s)'top', must be a number.*--column-type"):
        empty.import_movies({"id": ["a"], "floor": ["top"]})
    empty.import_movies({"id": ["a"], "floor": ["top"]}, column_type="floor=label")
    assert attributes_in(empty, "a", "b") == [{"floor": "top"}, {"floor": "2"}]
    with pytest.raises(StarcastError, match="cannot become a number"):
        empty.import_movies({"id": ["b"], "floor": [3]}, column_type="floor=number")


def test_bad_rows_of_a_feed_wipe_nothing_once_mended(tmp_path, file):
    with Starcast() as starcast:
        starcast.import_movies({"id": ["a", "b"], "title": ["A", "B"], "price": [1, 2]})
        feed = file("id,price\na,3\nb,three\n")
        for _ in range(2):
            summary = starcast.import_movies(feed, bad_rows=tmp_path / "bad.csv")
        written = (tmp_path / "bad-movies.csv").read_text()
        starcast.import_movies(file(written.replace("three", "4"), "mended.csv"))
        assert summary.skipped == 1 and starcast.put_movie("b")["title"] == "B"
        assert attributes_in(starcast, "a", "b") == [{"price": 3}, {"price": 4}]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_export_imports_back_and_text_stays_text(empty, tmp_path, ending):
    values = {
        "price": -2.5,
        "count": 1,
        "new": False,
        "added": "2024-05-17T10:00:00+02:00",
        "floor": "12",
        '=name, "quoted"': "=HYPERLINK(1)",
        "note:text": "@home",
        "cast": ["+Ann, Lee", "a|b"],
        "plot": PROSE + "\nagain",
        "embedding": [1, 2],
    }
    empty.put_movies([{"movie_id": "a", "hidden": True, "attributes": values}, {"movie_id": "b"}])
    empty.put_user("ada", values)
    movies, users = tmp_path / f"m.{ending}", tmp_path / f"u.{ending}"
    empty.export(movies=movies, users=users)
    with Starcast() as copy:
        copy.import_movies(movies, users=users)
        assert attributes_in(copy, "a", "b") == [values, {}] and copy.put_movie("a")["hidden"]
        assert copy.user("ada")["attributes"] == values
    if ending == "csv":
        with movies.open(newline="") as text:
            assert not any(
                cell.startswith(tuple("=+@")) for row in csv.reader(text) for cell in row
            )


def test_a_frames_own_types_are_kept():
    frame = pd.DataFrame(
        {
            "id": [1, 2],
            "new": [True, False],
            "added": pd.to_datetime(["2024-05-17", None]),
            "size": [1.5, None],
        }
    )
    assert read_movies(frame).described.edits["1"] == {
        "new": True,
        "added": "2024-05-17",
        "size": 1.5,
    }


def test_the_summary_shows_each_type(command, file):
    movies = file("id,title,price,average_rating,hidden\n1,A,9.5,4.1,no\n", "m.csv")
    printed = " ".join(
        command("import", "--movies", movies, "--users", file("id,age\n1,31\n")).split()
    )
    for expected in (
        "price number 9.5",
        "age number 31",
        "hidden = hidden",
        "No model reads average_rating",
    ):
        assert expected in printed
