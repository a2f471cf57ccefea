import hashlib
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from starcast import Starcast, StarcastError
from starcast_core.store.movies import read_movies
from starcast_training.ingest import exporting, importing
from tests import world
from tests.world import rows_of, table_of


@pytest.fixture
def empty(db_url):
    with Starcast(db_url) as opened:
        yield opened


@pytest.fixture
def small_sample(tmp_path, monkeypatch):
    (tmp_path / "sample").mkdir()
    (tmp_path / "sample" / "ratings.csv").write_text("1,1,0.5\n1,2,5\n")
    monkeypatch.setattr(importing, "SAMPLE", tmp_path / "sample")


def stored(starcast):
    return [row for table in exporting.all_ratings(starcast.store) for row in rows_of(table)]


def test_repeating_an_import_changes_nothing(empty):
    rows = sorted((f"ü{n % 40}", f'"{n},', 1 + n % 5, n or None) for n in range(450))
    first, again = empty.import_ratings(table_of(rows)), empty.import_ratings(table_of(rows))
    assert (first.added, again.unchanged, stored(empty)) == (450, 450, rows)
    assert (first.users, first.without_metadata, first.mean, first.dated) == (40, 450, 3, 449)


def test_later_imports_follow_the_rule_of_precedence(empty):
    first = [("a", "old", 1, 50), ("a", "new", 1, 50), ("a", "undated", 1)]
    first += [("a", "same", 1, 50), ("a", "redated", 1, 50)]
    empty.import_ratings(table_of(first), scale=(1, 5))
    empty.rate("a", "posted", 1)
    later = [("a", "old", 5, 40), ("a", "new", 5, 60), ("a", "undated", 5), ("a", "posted", 5)]
    later += [("a", "same", 1, 50), ("a", "redated", 1, 60), ("a", "added", 5)]
    for dry_run in True, False:
        summary = empty.import_ratings(table_of(later), dry_run=dry_run)
        assert (summary.added, summary.changed, summary.unchanged, summary.superseded) == (
            1,
            3,
            1,
            2,
        )
    assert {row[1]: row[2] for row in stored(empty)} == {
        "old": 1,
        "new": 5,
        "undated": 5,
        "posted": 1,
        "same": 1,
        "redated": 1,
        "added": 5,
    }


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(st.sampled_from("xyz"), st.sampled_from([None, 1, 2, 3])), min_size=1, max_size=12
    )
)
def test_rows_of_one_file_win_as_they_would_in_files_of_their_own(arrivals):
    rows = [("a", movie, rating, date) for rating, (movie, date) in enumerate(arrivals)]
    with Starcast() as at_once, Starcast() as in_turn:
        at_once.import_ratings(table_of(rows), scale=(0, len(rows)))
        for row in rows:
            in_turn.import_ratings(table_of([row]), scale=(0, len(rows)))
        assert stored(at_once) == stored(in_turn) != []


def test_an_import_is_all_or_nothing(empty, monkeypatch):
    with pytest.raises(StarcastError, match="row 2"):
        empty.import_ratings(table_of([("a", "x", 4), ("a", "y", None)]))
    with pytest.raises(StarcastError, match="not a year"):
        empty.import_ratings(table_of([("a", "x", 4)]), movies={"id": ["x"], "year": ["soon"]})
    assert empty.import_ratings(table_of([("a", "x", 4)]), dry_run=True).added == 1
    monkeypatch.setattr(importing, "store_descriptions", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        empty.import_ratings(table_of([("a", "x", 4)]), movies={"id": ["x"], "title": ["X"]})
    assert stored(empty) == []


def test_the_sample_never_mixes_with_real_data(empty, small_sample):
    own = table_of([("a", "x", 9)])
    empty.import_ratings("sample")
    empty.train(models=["movie"])
    with pytest.raises(StarcastError, match="--replace-sample"):
        empty.import_ratings(own)
    empty.import_ratings(own, replace_sample=True)
    assert empty.runs() == []
    empty.import_ratings(table_of([("b", "x", 2)]), replace_sample=True)
    assert stored(empty) == [("a", "x", 9, None), ("b", "x", 2, None)]
    with pytest.raises(StarcastError, match="only into an empty store"):
        empty.import_ratings("sample", replace_sample=True)
    with pytest.raises(StarcastError, match="does not take in the store's, 1 to 10"):
        empty.import_ratings(own, scale=(2, 12))


@pytest.mark.parametrize(
    ("count", "changed", "later", "refused"),
    [(500, 100, 0, False), (500, 101, 0, True), (2000, 200, 0, False), (2000, 201, 0, True),
     (500, 500, 1, False), (500, 500, None, True), (500, 500, 3 * 10**9, True)],
)  # fmt: skip
def test_overwriting_many_ratings_takes_a_later_date_or_leave(
    empty, count, changed, later, refused
):
    rows = sorted((f"u{n}", "x", 1 + n % 5, 1000) for n in range(count))
    empty.import_ratings(table_of(rows))
    date = None if later is None else 1000 + later
    night = table_of([(user, "x", 1 + rating % 5, date) for user, _, rating, _ in rows[:changed]])
    for dry_run in [True, False] * refused:
        with pytest.raises(StarcastError, match=rf"change {changed} of .* --overwrite"):
            empty.import_ratings(night, movies={"id": ["x"], "title": ["X"]}, dry_run=dry_run)
        assert stored(empty) == rows
    assert empty.import_ratings(night, overwrite=refused).changed == changed
    assert empty.import_ratings(night).unchanged == changed


def test_a_guessed_scale_can_be_widened_as_the_refusal_says(empty):
    empty.import_ratings(table_of([("a", "x", 2), ("a", "y", 4)]))
    for count in 1, 50:
        more = table_of([(f"u{n}", "x", 10 - n % 10) for n in range(count)])
        with pytest.raises(StarcastError, match="If the scale is wider, add --scale 1 10"):
            empty.import_ratings(more)
    with pytest.raises(StarcastError, match="import --scale"):
        empty.rate("a", "x", 10)
    assert empty.import_ratings(more, scale=(1, 10)).added == 50 and empty.rate("a", "x", 10)
    empty.set_scale(0, 100), empty.set_scale(0, 10)
    with pytest.raises(StarcastError, match="ratings from 1 to 10"):
        empty.set_scale(1, 5)
    empty.train(models=["movie"], preset="fast")
    assert str(empty.engine.run.scale) == "0 to 10"


def test_a_service_starts_empty_and_is_fed_over_http(command, db_url, client_of):
    assert "--scale" in command("import", "--db", db_url, fails=True)
    command("import", "--scale", 0, 10, "--db", db_url)
    assert "no ratings yet" in command("bootstrap", "--db", db_url)
    client = client_of(db_url)
    posted = [{"user_id": n % 3, "movie_id": n, "rating": n} for n in range(11)]
    assert client.post("/ratings", json={"ratings": posted}).json()["stored"] == 11
    with Starcast(db_url) as starcast:
        assert starcast.train(models=["movie"], preset="fast").protocol.ratings == 11


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "parquet"])
def test_an_export_imports_back(starcast, tmp_path, ending):
    starcast.rate("=1+1", "1.0", 3.3)
    starcast.undo("u0", starcast.ratings("u0")[0]["movie_id"])
    starcast.put_movie("@x", title='=HYPERLINK("a")', genres=["Crime, true"])
    starcast.rate("#N/A", '="1"', 2)
    starcast.put_movie("#REF!", title="#N/A", genres=["{odd}"])
    files = tmp_path / f"r.{ending}", tmp_path / f"m.{ending}"
    starcast.export(*files)
    with Starcast() as copy:
        copy.import_ratings(files[0], movies=files[1])
        assert stored(copy) == stored(starcast) and len(stored(copy)) == len(world.ratings()) + 1
        with copy.store.reading() as ours, starcast.store.reading() as theirs:
            assert set(read_movies(ours)) == set(read_movies(theirs)) > set(world.movies())


@pytest.fixture
def grouplens(tmp_path, monkeypatch):
    folder = tmp_path / "site"
    folder.mkdir()
    with zipfile.ZipFile(folder / "ml-10m.zip", "w") as archive:
        archive.writestr("ml-10M100K/ratings.dat", "1::122::5::838985046\n1::185::3.5::838983525\n")
        archive.writestr("ml-10M100K/movies.dat", "122::Boomerang (1992)::Comedy|Romance\n")
        archive.writestr("ml-10M100K/tags.dat", "15::4973::excellent!::1215184630\n")
    digest = hashlib.md5((folder / "ml-10m.zip").read_bytes()).hexdigest()
    (folder / "ml-10m.zip.md5").write_text(f"MD5 (ml-10m.zip) = {digest}\n")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("STARCAST_MOVIELENS_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("STARCAST_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_a_download_is_checked_and_cached(grouplens):
    with Starcast() as starcast:
        with pytest.raises(StarcastError, match=r"download ml-1m: .*404.*STARCAST_MOVIELENS_URL"):
            starcast.import_ratings("ml-1m")
        whole = (grouplens / "ml-10m.zip").read_bytes()
        (grouplens / "ml-10m.zip").write_bytes(whole + b"!")
        with pytest.raises(StarcastError, match="fails its checksum"):
            starcast.import_ratings("ml-10m")
        (grouplens / "ml-10m.zip").write_bytes(whole)
        summary = starcast.import_ratings("ml-10m")
        assert (summary.ratings, summary.described, summary.without_metadata) == (2, 1, 1)
        (grouplens / "ml-10m.zip").unlink()
        assert starcast.import_ratings("ml-10m").unchanged == 2
