"""Stored data lasts: through backups, and through every later version."""

import gzip
import json
import subprocess

import pytest
import sqlalchemy as sa

from harness.postgres import find_programs
from starcast import Starcast, StarcastError
from starcast_core.ranking.channels import USE_OF_VISIT
from starcast_core.ranking.queries import Queries
from starcast_core.runs import upgrades
from starcast_core.store import tables
from tests import world
from tests.operations.make_fixture import FIXTURES, answers


def without_chances(value):
    """The answers of a run from before format 6, less their `chance_liked`, which must be null."""
    if isinstance(value, dict):
        assert value.get("chance_liked") is None
        return {key: without_chances(own) for key, own in value.items() if key != "chance_liked"}
    return [without_chances(own) for own in value] if isinstance(value, list) else value


def alike(value):
    """Another processor may round the last digit of a float32 otherwise."""
    if isinstance(value, dict):
        return {key: alike(own) for key, own in value.items()}
    if isinstance(value, list):
        return [alike(own) for own in value]
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


OLD_STORES = sorted(path for path in FIXTURES.iterdir() if path.suffix != ".json")


def restore_dump(dump, url):
    subprocess.run([find_programs() / "pg_restore", "--no-owner", "-d", url, dump], check=True)


def check_converted_lists(starcast, found, expected):
    """Take the lists out of both answers. Guards reorder them, but the blend's scores stay."""
    old_lists = expected.pop("lists")
    del found["lists"]
    if "viewer" in expected:
        old_lists.append(expected["viewer"].pop())
        found["viewer"].pop()
    for old in old_lists:
        user, visit, engine = old["user_id"], old["visit"], starcast.engine
        new = world.without_ids(starcast.recommend(user, 2, visit=visit))
        assert new | {"items": []} == old | {"items": []}
        assert set(world.listed(old)) & set(world.listed(new))
        if old["user_known"]:
            lister, timeline = (
                engine.catalogue.lister(),
                engine.users.profile(user).timeline(engine.catalogue),
            )
            queries = Queries.of([timeline], [(USE_OF_VISIT[visit], False, 0)])
            (rows,), (scores,), _ = lister.candidates(queries, lister.everything())
            blended = dict(zip(rows.tolist(), scores[:, -1].tolist(), strict=True))
            for item in old["items"]:
                assert blended[engine.catalogue.row(item["movie_id"])] == pytest.approx(
                    item["score"], rel=0.15
                )


def check_rules(starcast, has_attributes):
    """They work on an old run as it is."""
    name, most = ("price", 15) if has_attributes else ("year", 2000)
    rules = {"n": 3, "where": {name: {"lte": most}}, "max_per": {"year": 1}, "fields": [name]}
    sources = [{"source": own} for own in ("personal", "trending", "top", "newest")]
    page = starcast.page("u0", [rules | own for own in (*sources, {"context": "m2"})])
    values = [item["attributes"][name] for row in page["rows"] for item in row["items"]]
    assert len(values) == 15 and max(values) <= most
    assert starcast.search("matirx relaoded")[0]["movie_id"] == "m2"


@pytest.mark.parametrize("fixture", OLD_STORES, ids=lambda path: path.name)
def test_a_store_of_each_format_opens_and_answers_alike(fixture, tmp_path, request):
    if fixture.suffix == ".pgdump":
        restore_dump(fixture, url := request.getfixturevalue("postgres").new_database())
    else:
        (url := tmp_path / "old.db").write_bytes(gzip.decompress(fixture.read_bytes()))
    expected = json.loads((FIXTURES / f"{fixture.name.partition('.')[0]}.json").read_text("utf-8"))
    with Starcast(url) as starcast:
        found = answers(starcast)
        written_in = int(fixture.name.partition(".")[0].removeprefix("format-"))
        found = without_chances(found) if written_in < 6 else found
        if written_in < 5:
            check_converted_lists(starcast, found, expected)
        assert found == alike(expected)
        check_rules(starcast, has_attributes=written_in >= 4)
        starcast.report(tmp_path / "report.html")
        kept = len(starcast.runs())
        before = world.without_ids(starcast.recommend("u2", explain=True))
        assert starcast.erase("u1") > 0 and not starcast.predict("u1", "m0")["user_known"]
        assert world.without_ids(starcast.recommend("u2", explain=True)) == before
        starcast.record("shopper", bought := before["items"][0]["movie_id"], "purchase")
        assert bought not in world.listed(starcast.recommend("shopper", 100))
        starcast.stop_trial()
        assert starcast.train(models=["movie"]).run == kept + 1
        assert starcast.predict("u0", "m0")["run"] == kept + 1


def test_every_format_has_a_store_on_each_database():
    formats = range(1, upgrades.FORMAT + 1)
    names = {f"format-{number}.{ending}" for number in formats for ending in ("db.gz", "pgdump")}
    assert {path.name for path in OLD_STORES} >= names


def test_a_run_of_a_newer_format_is_refused(starcast):
    with starcast.store.writing() as connection:
        connection.execute(sa.update(tables.runs).values(format=99))
    with pytest.raises(StarcastError, match="newer Starcast"):
        starcast.predict("u0", "m0")


def test_backup_and_restore_with_the_databases_own_tools(
    starcast, trained, tmp_path, request, program
):
    starcast.rate("u0", "m1", 5)
    if starcast.store.is_sqlite:
        restored = tmp_path / "backup.db"
        backup = f"VACUUM INTO '{restored}'"
        subprocess.run([program("sqlite3"), starcast.store.url.database, backup], check=True)
    else:
        restored, dump = request.getfixturevalue("postgres").new_database(), tmp_path / "dump"
        subprocess.run([find_programs() / "pg_dump", "-Fc", "-f", dump, trained], check=True)
        restore_dump(dump, restored)
    with Starcast(restored) as copy:
        assert answers(copy) == answers(starcast)
        assert copy.rate("u0", "m2", 1)
