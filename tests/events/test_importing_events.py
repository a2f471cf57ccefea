"""Events come from every source, add up, export, and can be pruned."""

import json
import sqlite3
from contextlib import closing

import pytest
from pyarrow import parquet

from starcast import Starcast, StarcastError
from starcast_core.data.times import DAY
from starcast_training.ingest import exporting
from tests import world
from tests.world import START, events_of, rows_of

ROWS = [
    ("007", "a", "purchase", START, 2.0),
    ("007", "a", "view", START - 5, 1.0),
    ("b", "c", "view", None, 1.0),
]


def stored(starcast):
    return [row[:5] for table in exporting.all_events(starcast.store) for row in rows_of(table)]


def read(source, **options):
    with Starcast() as starcast:
        starcast.import_events(source, **options)
        return stored(starcast)


def test_every_source_gives_the_same_events(file, tmp_path):
    table = events_of(ROWS)
    frame = table.to_pandas()
    frame.to_csv(tmp_path / "events.csv.gz", index=False)
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    parquet.write_table(table, tmp_path / "a.parquet")
    with closing(sqlite3.connect(tmp_path / "site.db")) as database:
        frame.to_sql("log", database, index=False)
    lines = file("\n".join(map(json.dumps, table.to_pylist())), "a.jsonl")
    for source in frame, table, lines, tmp_path, tmp_path / "a.xlsx", tmp_path / "a.parquet":
        assert read(source) == ROWS
    assert read(tmp_path / "site.db", query="SELECT * FROM log") == ROWS


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("user,item\na,b\n", {}, ("view", None, 1)),
        ("user,item\na,b\n", {"event": " Cart"}, ("cart", None, 1)),
        ("user;item;Action;Quantity\na;b; BUY ;1,5\n", {}, ("buy", None, 1.5)),
        (
            "CustomerID,StockCode,InvoiceDate,Quantity\na,b,2014-05-13 16:53:20,\n",
            {},
            ("view", START, 1),
        ),
        (f"a\tb\t{START}\tclick\t3\n", {}, ("click", START, 3)),
        ("user,item,position\na,b,7\n", {"time_column": "position"}, ("view", 7, 1)),
        ("user,item,event\na,b,x\n", {"event": "y", "event_column": "none"}, ("y", None, 1)),
        ("user,item,timestamp\na,b,2199-01-01\n", {}, ("view", None, 1)),
    ],
)
def test_columns(file, text, options, expected):
    assert read(file(text), **options) == [("a", "b", *expected)]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("user,item,event\na,b,view\na,c,\n", {}, "line 3: the kind of event is missing"),
        (f"user,item,event\na,b,{'x' * 65}\n", {}, "1 to 64 characters"),
        ("user,item,value\na,b,many\n", {}, "the value 'many' is not a number"),
        ("user,item,event\na,b,view\n", {"event": "buy"}, "its own kinds.*--event-column none"),
        ("user,item,type\n" + "".join(f"a,b,k{n}\n" for n in range(101)), {}, "limit of 100"),
        ("a,b,1,2\na,c,3,4\n", {}, "cannot tell its columns apart"),
    ],
)
def test_refusals(file, text, options, cause):
    with pytest.raises(StarcastError, match=cause):
        read(file(text), **options)


@pytest.mark.parametrize(
    "text",
    [
        "user,item\na,b\n",
        "user,item,event\na,b,view\n",
        "a,b,view\na,c,view\n",
        "user,item,rating\n" + "".join(f"a,{n},{n**3}\n" for n in range(50)),
    ],
)
def test_a_table_with_no_ratings_is_told_of_events(file, text):
    with Starcast() as starcast, pytest.raises(StarcastError, match="--events"):
        starcast.import_ratings(file(text))


def test_rows_alike_add_up_and_a_repeat_changes_nothing(empty):
    rows = [
        ("a", "x", "Purchase", START, 2),
        ("a", "x", "purchase", START),
        ("a", "x", "purchase", START + 1),
    ]
    summary = empty.import_events(events_of(rows))
    assert (summary.events, summary.duplicates, summary.added, summary.kinds) == (
        2,
        1,
        2,
        {"purchase": 2},
    )
    assert empty.import_events(events_of(rows)).unchanged == 2
    before, later = stored(empty), events_of([*rows[1:], ("b", "x", "view")])
    assert [row[-1] for row in before] == [3, 1]
    for dry_run in True, False:
        assert stored(empty) == before
        summary = empty.import_events(later, dry_run=dry_run)
        assert (summary.added, summary.changed, summary.unchanged) == (1, 1, 1)
    assert [row[-1] for row in stored(empty)] == [1, 1, 1]


def test_bad_rows_import_once_they_are_mended(file, tmp_path):
    source, bad = file(f"user,item,when\na,x,{START}\n,y,{START}\n"), tmp_path / "bad.csv"
    with Starcast() as starcast:
        assert starcast.import_events(source, event="buy", bad_rows=bad).skipped == 1
        starcast.import_events(file(bad.read_text().replace("\n,", "\nb,"), "mended.csv"))
        assert stored(starcast) == [("a", "x", "buy", START, 1), ("b", "y", "buy", START, 1)]


def test_unrated_rows_can_be_kept_as_events(empty):
    table = world.table_of([("a", "x", 8, START), ("a", "y", 0, START), ("b", "x", 0)])
    summary = empty.import_ratings(table, scale=(1, 10), unrated=0, event="shelved")
    assert (summary.ratings, summary.unrated, summary.events) == (1, 2, 2)
    assert stored(empty) == [("a", "y", "shelved", START, 1), ("b", "x", "shelved", None, 1)]
    with pytest.raises(StarcastError, match="--event needs --events"):
        empty.import_ratings(table.slice(0, 1), event="view")


@pytest.mark.parametrize("name", ["events.csv", "events.parquet"])
def test_an_export_imports_back(empty, tmp_path, name):
    rows = [*ROWS, ("c", "=1+1", "@sum", START, -1.5)]
    empty.import_events(events_of(rows))
    empty.export(events=tmp_path / name)
    assert read(tmp_path / name) == rows
    assert b",=1" not in (tmp_path / name).read_bytes()


def test_pruning_spares_what_users_have(empty, monkeypatch):
    monkeypatch.setattr("starcast_core.store.events._PRUNED_AT_ONCE", 3)
    kinds, old = ("view", "purchase", "dislike"), START - 31 * DAY
    rows = [(f"u{n}", "x", kind, when) for n in range(5) for kind in kinds for when in (old, START)]
    empty.import_events(events_of([*rows, ("u0", "undated", "view")]))
    assert empty.prune_events(30, dry_run=True) == 5 and len(stored(empty)) == 31
    assert empty.prune_events(30) == 5
    assert {row[2] for row in stored(empty) if row[3] == old} == {"purchase", "dislike"}
    assert empty.prune_events(30, "Purchase") == 5 and len(stored(empty)) == 21


def test_events_stay_apart_from_the_sample(command, file):
    source = file("user,item\n" + "".join(f"u{n % 9},m{n % 7}\n" for n in range(30)))
    assert "Kinds:      view 30" in command("import", source, "--events")
    assert "only into an empty store" in command("import", "sample", fails=True)
    assert "serves lists" in command("bootstrap")
    assert "lists" in command("runs", "list")
    command("recommend", "--repeats", "-n", "7", "-o", "lists.csv")
    header, *rows = source.with_name("lists.csv").read_text().splitlines()
    assert header.endswith(",rating") and len(rows) == 63 and all(row[-1] == "," for row in rows)
    assert "Wrote 30 events" in command("export", "--events", "out.csv")
    assert "Deleted 0 events" in command("events", "prune", "--days", "1")
