"""Posts and imports read a date alike, and one in the future blocks nothing."""

import time

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

import starcast_migrations
from starcast import Starcast, StarcastError
from starcast_core.data.changes import Rated, erasure_key
from starcast_core.store import Store, log, tables
from tests.world import table_of

IN_2099, IN_2024, HOUR = 4_070_908_800, 1_715_904_000, 3600


@pytest.fixture
def clock(monkeypatch):
    """It stands still until a test moves `clock.now`."""

    class Clock:
        now = 1_750_000_000

        @classmethod
        def time(cls):
            return cls.now

    monkeypatch.setattr("starcast_core.data.times.time", Clock)
    return Clock


@pytest.fixture
def empty(db_url):
    with Starcast(db_url) as opened:
        opened.set_scale(1, 5)
        yield opened


@pytest.fixture(params=["post", "import"])
def give(request, empty):
    """Gives user `a` a rating of `x` by either path, and says whether it was stored."""

    def imported(rating, timestamp):
        summary = empty.import_ratings(
            {"user": ["a"], "movie": ["x"], "rating": [rating], "timestamp": [timestamp]}
        )
        return summary.added + summary.changed == 1

    return imported if request.param == "import" else lambda *own: empty.rate("a", "x", *own)


def stored(starcast):
    return [(own["rating"], own["timestamp"]) for own in starcast.ratings("a")]


@pytest.mark.parametrize("ahead", [5 * HOUR, 2_000_000_000])
@pytest.mark.parametrize("first", ["post", "import"])
@pytest.mark.parametrize("then", ["correct", "undo", "erase"])
def test_a_future_date_blocks_nothing(empty, clock, give, first, ahead, then):
    if first == "post":
        assert empty.rate("a", "x", 5, clock.now + ahead)
        assert stored(empty) == [(5, clock.now)]
    else:
        summary = empty.import_ratings(table_of([("a", "x", 5, clock.now + ahead)]))
        assert summary.future == (ahead > 24 * HOUR) == (stored(empty) == [(5, None)])
    if then != "correct":
        empty.undo("a", "x") if then == "undo" else empty.erase("a")
    clock.now += 2
    assert give(1, clock.now - 1) and stored(empty) == [(1, clock.now - 1)]


@pytest.mark.parametrize("ahead", [5 * HOUR, 2_000_000_000])
def test_a_nightly_future_date_undoes_no_correction_and_no_erasure(empty, clock, ahead):
    nightly = table_of([("a", "x", 5, clock.now + ahead)])
    empty.import_ratings(nightly)
    assert empty.import_ratings(nightly).unchanged == 1
    empty.rate("a", "x", 1)
    clock.now += HOUR
    assert empty.import_ratings(nightly).superseded == 1 and stored(empty)[0][0] == 1
    empty.import_ratings(nightly := table_of([("a", "y", 5, clock.now + ahead)]))
    empty.erase("a")
    for _ in range(2):
        assert empty.import_ratings(nightly).erased == 1
        clock.now += 24 * HOUR


def test_a_future_date_beats_no_later_row_of_its_file(empty):
    empty.import_ratings(table_of([("a", "x", 5, IN_2099), ("a", "x", 1, IN_2024)]))
    assert stored(empty) == [(1, IN_2024)]


def test_only_a_date_after_the_erasure_gets_past_it(empty, clock, give):
    empty.erase("a")
    erased_at, clock.now = clock.now, clock.now + 10
    assert [give(3, erased_at + later) for later in (-1, 0, 1)] == [False, False, True]


@pytest.mark.parametrize(
    "spelling", ["20240517", 20240517, "2024-05-17", "2024-05-17T02:00+02:00", str(IN_2024)]
)
def test_a_date_means_the_same_by_either_path(empty, give, spelling):
    assert give(3, spelling) and stored(empty) == [(3, IN_2024)]


def test_a_day_that_never_was_is_refused_by_either_path(give):
    with pytest.raises(StarcastError, match="timestamp"):
        give(3, "20240231")


def test_a_store_of_the_first_schema_is_mended(db_url):
    with Store(db_url, migrate=False) as old, old.writing() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", starcast_migrations.__path__[0])
        command.upgrade(config, "0001")
        rows = [("a", "posted", 5, IN_2099, True), ("a", "imported", 5, IN_2099, False)]
        rows += [("a", "undone", None, IN_2099, True), ("a", "past", 5, IN_2024, False)]
        connection.execute(sa.insert(tables.ratings).values(rows))
        connection.execute(sa.insert(tables.erasures).values([(erasure_key("b"), IN_2099)]))
        connection.execute(sa.update(tables.state).values(scale_low=1, scale_high=5))
        log.append(connection, [Rated("a", "posted", 5, IN_2099)])
    with Starcast(db_url) as mended, mended.store.reading() as connection:
        dates = {own["movie_id"]: own["timestamp"] for own in mended.ratings("a")}
        now = dates["posted"]
        assert dates == {"posted": now, "past": IN_2024, "imported": None} and now <= time.time()
        assert log.read(connection, 0, 10) == [Rated("a", "posted", 5, now)]
        time.sleep(max(now + 1 - time.time(), 0))
        pairs = ("a", "posted"), ("a", "imported"), ("a", "undone"), ("b", "x")
        summary = mended.import_ratings(table_of([(*pair, 1, now + 1) for pair in pairs]))
        assert (summary.changed, summary.added) == (2, 2)
        assert not mended.rate("b", "y", 1, IN_2024)
