import csv
import json
import subprocess
import sys

import numpy as np
import pytest

from starcast import Starcast, StarcastError
from starcast.cli import app
from starcast_core.text_table import tabulate
from starcast_training.ingest.writing import write_table
from tests import world


def rows(path):
    return list(csv.DictReader(path.open()))


def test_from_a_file_to_predictions_and_lists(command, tmp_path, client_of):
    write_table(tmp_path / "ratings.csv", [world.ratings()])
    with (tmp_path / "ratings.csv").open("a") as file:
        file.write("u0,m0,superb,\n")
    assert "superb" in command("import", "ratings.csv", fails=True)
    preview = command("import", "ratings.csv", "--dry-run", "--skip-bad-rows")
    assert "user = user_id" in preview and "2014-05-13 16:53:20" in preview
    assert "1 to 5" in command("import", "ratings.csv", "--skip-bad-rows")
    assert rows(tmp_path / "ratings.bad-rows.csv")[0]["rating"] == "superb"
    report = json.loads(command("train", "--json", "--preset=fast", "--models", "movie, svd"))
    client = client_of(f"sqlite:///{tmp_path}/starcast.db")
    assert report == client.get("/metrics/rmse").json()
    (tmp_path / "pairs.csv").write_text("movie,user\nm1,u9\nm1,=nobody\nm1,u9\n")
    command("predict", "pairs.csv", "-o", "out.csv")
    answer = client.post("/predict", json={"user_id": "u9", "movie_id": "m1"}).json()
    first, stranger, again = rows(tmp_path / "out.csv")
    assert list(first) == ["user_id", "movie_id", "rating", "low", "high"] and first == again
    assert float(first["rating"]) == answer["rating"] and stranger["user_id"] == "'=nobody"
    command("recommend", "-o", "lists.csv", "-n", 3, "--visit", "same")
    items = client.get("/users/u0/recommendations?n=3&visit=same").json()["items"]
    listed = rows(tmp_path / "lists.csv")
    assert list(listed[0]) == ["user_id", "rank", "movie_id", "score", "rating"]
    assert [row["movie_id"] for row in listed[:3]] == [item["movie_id"] for item in items]
    assert "1  active" in command("runs", "list")


def test_the_summary_shows_how_each_file_was_understood(command, tmp_path):
    (tmp_path / "r.csv").write_text("Kunde;Lokal;rating;tip\nann;7;4;1\nann;8;-1;0\nbob;7;5;2\n")
    movies = "Lokal,name,city,year\n7,Café \x1b[2J,Ulm,1999\n8,Bär,Ulm,soon\n"
    (tmp_path / "m.csv").write_bytes(movies.encode("utf-16"))
    options = [
        "--user-column",
        "Kunde",
        "--movie-column",
        "Lokal",
        "--unrated",
        "-1",
        "--skip-bad-rows",
    ]
    printed = command("import", "r.csv", "--movies", "m.csv", *options)
    for expected in (
        "File: r.csv (utf-8 text, split at ';') Columns: user = Kunde, movie = Lokal, rating = rat",
        "Not read: tip User Movie Rating Time (UTC) ann 7 4 File: m.csv (utf-16 text",
        "id = Lokal, title = name, year = year Skipped: 1,",
        "r.bad-rows-movies.csv Id Title Genres Year 7 Café \\x1b[2J 1999",
        "Not rated: 1,",
    ):
        assert expected in " ".join(printed.split())
    ascii_only = {"PYTHONIOENCODING": "ascii"}
    assert "Caf" in command("import", "r.csv", "--movies", "m.csv", *options, env=ascii_only)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("import missing.csv", "Cannot read missing.csv"),
        ("train --models svdd", "Choose from"),
        ("train --seed -1", "seed"),
        ("train --db empty.db", "The store is empty"),
        ("recommend -o x.csv --db empty.db", "no trained run"),
        ("export -o starcast.db", "the store itself"),
        ("export -o ratings.feather", "not .feather"),
        ("export -o /dev/full", "No space left"),
        ("runs list --db nowhere/x.db", "Cannot use the database"),
    ],
)
def test_a_mistake_gets_a_short_message(command, trained_sqlite, words, cause):
    assert cause in command(*words.split(), fails=True)


@pytest.mark.parametrize("name", ["ratings.csv", "ratings.csv.gz", "ratings.parquet"])
def test_a_result_replaces_an_earlier_result_but_never_data(trained_sqlite, tmp_path, name):
    write_table(data := tmp_path / name, [world.ratings()])
    (tmp_path / "pairs.csv").write_text("user,movie\nu0,m0\n")
    before, out = data.read_bytes(), tmp_path / f"out-{name}"

    def run(*words):
        app([*map(str, words), "--db", trained_sqlite], standalone_mode=False)

    writers = ["predict", tmp_path / "pairs.csv", "-o"], ["recommend", "-o"], ["report", "-o"]
    for words in *writers, ["import", tmp_path / "pairs.csv", "--bad-rows"]:
        for target in data, tmp_path / "starcast.db-wal":
            with pytest.raises(StarcastError, match="Choose another file"):
                run(*words, target)
    assert data.read_bytes() == before
    out.touch(0o600)
    for words in *writers, *writers, ["export", "-o"], ["export", "-o"]:
        run(*words, out)
    assert out.stat().st_size and out.stat().st_mode & 0o777 == 0o600
    run(*writers[0], results := tmp_path / "results.csv")
    for words in ["predict", results, "-o"], ["import", results, "--bad-rows"]:
        with pytest.raises(StarcastError, match="is the input too"):
            run(*words, results)
    with pytest.raises(StarcastError, match="a file each"):
        run("export", "-o", out, "--movies", out)


@pytest.mark.parametrize("words", ["postgresql://me:s3cret@h/x", "--db host=h password=s3cret"])
def test_a_misplaced_url_is_not_quoted(command, words):
    refusal = command("train", *words.split(), fails=2)
    assert "unexpected" in refusal and "s3cret" not in refusal


def test_lists_take_the_filters_of_the_service(trained_sqlite, tmp_path):
    flags = "--genre", "none", "--genre", "comedy", "--year-to", "1981", "--db", trained_sqlite
    app(["recommend", "-o", str(tmp_path / "out.csv"), *flags], standalone_mode=False)
    assert {row["movie_id"] for row in rows(tmp_path / "out.csv")} == {"m0", "m3"}


def test_a_table_keeps_users_text_as_it_is():
    ids = "[bold]a[/b]", ":smile:", "x" * 200
    lines = tabulate(["Id", "Count"], [(id_, "7") for id_ in ids]).splitlines()
    assert [line.split() for line in lines] == [["Id", "Count"], *([id_, "7"] for id_ in ids)]
    assert {len(line) for line in lines} == {207}


def test_help_imports_nothing_heavy():
    program = "import sys, starcast.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "sqlalchemy", "fastapi", "pyarrow"} & set(modules)


def test_values_out_of_a_data_frame_are_accepted():
    frame = world.ratings().to_pandas().assign(user_id=lambda f: f.user_id.str[1:].astype(int))
    with Starcast() as starcast:
        starcast.import_ratings(frame.set_index(["user_id", "movie_id"]))
        starcast.train(models=["movie_user"], preset="fast")
        assert starcast.predict(frame.user_id[0], frame.movie_id[0])["user_known"]
        others = frame.movie_id[frame.movie_id != "m0"]
        (item,) = starcast.recommend(np.int64(9999), exclude=others)["items"]
        assert item["movie_id"] == "m0"
