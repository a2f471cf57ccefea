"""Encodings, spellings of dates, and lines that are broken."""

import csv
import json

import pytest

from starcast import StarcastError
from starcast_training.ingest.reading import text as text_module
from tests.data.reading import imported, ratings_of, read

FILLER = "".join(f"{n},Plain title number {n}\n" for n in range(10, 2000))
MAY_17 = 1_715_904_000


@pytest.mark.parametrize("filler", ["", FILLER], ids=["small", "large"])
@pytest.mark.parametrize(
    ("title", "encoding"),
    [("Сталкер", "cp1251"), ("Κυνόδοντας", "cp1253"), ("東京物語", "shift_jis")],
)
def test_another_encoding_is_refused_until_it_is_named(file, filler, title, encoding):
    movies = file(f"id,title\n{filler}é,{title}\n{filler}".replace("é", "1").encode(encoding), "m")
    ratings = file("user,movie,rating\nzoé,1,4\n")
    with pytest.raises(StarcastError, match="--encoding"):
        imported(ratings, movies=movies)
    summary, found = imported(ratings, movies=movies, encoding=encoding)
    assert found["1"].title == title and encoding in summary.files[1].form
    assert summary.files[0].first_rows[0]["user"] == "zoé"


@pytest.mark.parametrize("filler", ["", FILLER], ids=["small", "large"])
def test_one_stray_byte_garbles_nothing(file, tmp_path, filler):
    movies = file(f"id,title\n1,Amélie\n{filler}".encode() + b"2,No\xebl\n", "m")
    with pytest.raises(StarcastError, match="--encoding utf-8"):
        imported(ratings_of([1]), movies=movies)
    with pytest.raises(StarcastError, match=r"line \d+: the title has bytes"):
        imported(ratings_of([1]), movies=movies, encoding="utf-8")
    summary, found = imported(
        ratings_of([1]), movies=movies, encoding="utf-8", bad_rows=tmp_path / "bad.csv"
    )
    assert found["1"].title == "Amélie" and "2" not in found and summary.skipped == 1


@pytest.mark.parametrize("first", ["utf-8", "cp1252"])
def test_encodings_that_mix_only_late(file, first):
    line, other = "zoé,x,4\n", {"utf-8": "cp1252", "cp1252": "utf-8"}[first]
    with pytest.raises(StarcastError, match="--encoding"):
        read(file(line.encode(first) + b"someone,something,3\n" * 60_000 + line.encode(other)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"encoding": "klingon"}, "No such encoding"),
        ({"encoding": "base64"}, "No such encoding"),
        ({"encoding": "utf-16"}, "--encoding"),
        ({"date_format": "dd.mm"}, "needs a year"),
        ({"date_format": "%Y %Q"}, "Cannot use the date format"),
        ({"delimiter": '"'}, "delimiter"),
        ({"delimiter": ";"}, "only 1 column.*--delimiter"),
    ],
)
def test_a_wrong_option(file, options, cause):
    with pytest.raises(StarcastError, match=cause):
        imported(file("user,movie,rating,date\na,x,4,2024-05-17\n"), **options)


def test_options_for_text_that_cannot_be_told(file):
    path = file("user~movie~rating\na~x~4\n".encode("utf-16-le"))
    with pytest.raises(StarcastError, match="--encoding utf-16-le"):
        read(path)
    assert read(path, encoding="utf-16-le", delimiter="~") == [("a", "x", 4, None)]
    assert read(file("1 2 3,5\n"), delimiter="space") == [("1", "2", 3.5, None)]


def times(cells, **options):
    source = {"user": ["a"] * len(cells), "movie": range(len(cells)), "date": cells}
    return [row[3] for row in read(source | {"rating": [4] * len(cells)}, **options)]


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        ("2024/05/17", 0),
        ("2024年5月17日 14:30", 14.5),
        ("17.05.24 14:30", 14.5),
        ("05 17, 2024", 0),
        ("17-May-24", 0),
        ("May 17th, 2024 at 2:30 p.m.", 14.5),
        ("5/17/2024 12:30:00 AM", 0.5),
        ("Fri, 17 May 2024 14:30:00 GMT", 14.5),
        ("Fri May 17 14:30:00 -0800 2024", 22.5),
        ("2024-05-17 14:30 GMT+2", 12.5),
        ("2024-05-17 14:30:00,250 UTC", 14.5),
        ("1,715,904,000", 0),
    ],
)
def test_spellings_of_a_date(cell, hours):
    assert times([cell, "NULL", "2024-05-17", str(MAY_17)]) == [
        MAY_17 + hours * 3600,
        None,
        *[MAY_17] * 2,
    ]


@pytest.mark.parametrize(
    "cell",
    ["now", "14:30", "May 2024", "2024-13-05", "24-03-15", "17.05 14:30", "2024-05-17 25:00",
     "2024-05-17 14:30 EST", "05/13/2024", "Mon 5 2024"],
)  # fmt: skip
def test_a_date_is_never_completed_or_turned_round(cell):
    with pytest.raises(StarcastError, match=r"row 1: the timestamp .*--date-format"):
        times([cell, "17/05/2024", "18/05/2024"])


def test_a_date_format_overrules():
    assert times(["24-05-17", ""], date_format="%y-%m-%d") == [MAY_17, None]
    assert times(["17052024"], date_format="%d%m%Y") == [MAY_17]
    with pytest.raises(StarcastError, match="does not fit '%Y'"):
        times(["today"], date_format="%Y")


@pytest.mark.parametrize(
    "text",
    [
        "1 2 4\t99\n1 3 5\t99\n",
        "1\t2 4\t99\n1  3\t5\t99\n",
        "1\t2\t4\t99\n1 3 5 99\n",
        "user item\trating ts\n1 2\t4 99\n1 3\t5 99\n",
        "# user item rating ts\n1 2 4 99\n1\t3\t5\t99\n",
        "% ratings\n% 2 1 2\n1 2 4 99\n1\t3\t5\t99\n",
    ],
)
def test_mixed_spaces_and_tabs(file, text):
    assert read(file(text)) == [("1", "2", 4, 99), ("1", "3", 5, 99)]


def test_doubled_tabs(file):
    assert read(file("a\t\tx\t\t4\na\t\ty\t\t5\n")) == [("a", "x", 4, None), ("a", "y", 5, None)]


def test_a_space_inside_a_tabs_field_stays(file):
    assert len(read(file("Export of 17 May 2024\nuser\tmovie\trating\na\tx\t4\n"))) == 1
    assert read(file("ann x\t4\n")) == [("ann", "x", 4, None)]
    assert read(file("Ann Lee\tBig Fish\t4\n")) == [("Ann Lee", "Big Fish", 4, None)]


def test_quotes_that_are_escaped_otherwise_or_not_at_all(file):
    assert read(file('"a";"\\"x\\"";"4"\n"a";"y";"5"\n'))[0] == ("a", '"x"', 4, None)
    assert read(file('a\t"Big" Fish\t4\na\ty\t5\n'))[0] == ("a", '"Big" Fish', 4, None)
    assert len(read(file('user\tmovie\trating\ttext\na\tx\t4\t"Great\na\ty\t5\tfine\n'))) == 2


HEAD = "user,movie,rating,timestamp,text\n"
SOUND = "".join(f"u{n},x,4,1700000000,fine\n" for n in range(5))
JSON_LINES = "".join(json.dumps({"user": n, "item": 1, "rating": 4}) + "\n" for n in range(5))


@pytest.mark.parametrize(
    ("text", "line", "count"),
    [
        (HEAD + 'a,"x,4,1700000000,open\n' + SOUND, 2, 5),
        (HEAD + 'a,x,4,1700000000,"open\n' + SOUND + 'b,x,4,1700000000,a 12"\n', 2, 6),
        (HEAD + 'a,x,4,1700000000,"open\n' + SOUND + 'b,x,4,1700000000,"two\nlines"\n', 2, 6),
        (HEAD + SOUND + 'a,x,4,1700000000,"cut of', 7, 5),
        (HEAD + SOUND + "a,x,4,170000", 7, 5),
        (HEAD + SOUND + "a,x", 7, 5),
        ((HEAD + 'a,"x,4,1700000000,open\n' + SOUND).replace(",", "\t"), 2, 5),
        (SOUND.replace(",fine", "") + "a,x,4,170000", 6, 5),
        (SOUND.replace(",fine", "") + "a,x,4", 6, 5),
        (JSON_LINES + '{"user": 9, "item": 1, "rati', 6, 5),
        (JSON_LINES + "[1, 2]\n", 6, 5),
    ],
)
def test_a_broken_line_is_one_bad_row(file, tmp_path, text, line, count):
    with pytest.raises(StarcastError, match=rf"(?s)a bad row:\s+line {line}: .*--skip-bad-rows"):
        imported(file(text))
    summary, _ = imported(file(text), bad_rows=tmp_path / "bad.csv")
    (bad,) = csv.DictReader((tmp_path / "bad.csv").open())
    assert (summary.ratings, int(bad["line"])) == (count, line)


@pytest.mark.parametrize("size", [64, 65, 90, 1000])
def test_chunks_may_end_anywhere(file, tmp_path, monkeypatch, size):
    rows = [f'u{n:02},x,4,"one\n""two""\nthree"\n' for n in range(30)]
    rows[7], rows[20:24] = 'u07,"x,4,open\n', [f'"u{n}","x",4,plain\n' for n in range(20, 24)]
    path = file("user,movie,rating,text\n" + "".join(rows) + "z,x,bad,\n")
    monkeypatch.setattr(text_module, "MAX_LINE", size)
    summary, _ = imported(path, bad_rows=tmp_path / "bad.csv", delimiter=",")
    lines = [row["line"] for row in csv.DictReader((tmp_path / "bad.csv").open())]
    assert (summary.ratings, lines) == (29, ["23", "82"])


def test_the_bad_rows_of_movies_get_a_file_that_imports_once_mended(file, tmp_path):
    movies = file(f'id,title,genres\n1,Heat,Crime\n2,Jaws,{"x" * 101}\n3,"Alien,Horror', "m.csv")
    for _ in range(2):
        summary, found = imported(ratings_of([1, 2]), movies=movies, bad_rows=tmp_path / "b.csv")
    bad = tmp_path / "b-movies.csv"
    assert (list(found), summary.skipped, summary.files[1].bad_rows_file) == (["1"], 2, str(bad))
    mended = file(bad.read_text().replace("x" * 101, "Horror"), "mended.csv")
    assert imported(ratings_of([1, 2]), movies=mended)[1]["2"].genres == ("Horror",)
