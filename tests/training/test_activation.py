"""A bad night is refused at the import, or else is not served."""

import json

import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy as sa

from harness.nights import nights, table_of
from harness.servers import eventually
from starcast import HeldBackError, Starcast, StarcastError
from starcast_core.runs import chunks, registry
from starcast_core.store import tables
from starcast_training.evaluation import soundness
from starcast_training.ingest.writing import write_table
from tests import world

QUICK = {"preset": "fast", "models": ["movie_user_reg"]}
NIGHTS = list(nights(world.ratings().to_pandas(), np.random.default_rng(0)))


def shuffled(column):
    table = world.ratings()
    values = table[column].take(np.random.default_rng(1).permutation(len(table)))
    return table.set_column(table.schema.get_field_index(column), column, values)


def statuses(starcast):
    return {run.info.id: "active" if run.active else run.info.held_back for run in starcast.runs()}


@pytest.mark.parametrize(
    ("name", "is_sound", "before", "after"), NIGHTS, ids=[n[0] for n in NIGHTS]
)
def test_sound_nights_pass_and_others_do_not(name, is_sound, before, after):
    fault = soundness.find_fault(table_of(before), table_of(after), world.SCALE)
    assert (fault is None) == is_sound


def test_a_burst_on_one_movie_or_from_one_user_is_no_bad_night():
    random, before = np.random.default_rng(0), world.ratings().slice(0, 700)
    fans = [(f"u{n}", "m0", 5) for n in range(200, 900)]
    prankster = [("u0", f"m{n}", random.integers(1, 6)) for n in range(200)]
    for burst in fans, prankster:
        both = pa.concat_tables([before, world.table_of(burst)]).to_pandas()
        after = table_of(both.drop_duplicates(["user_id", "movie_id"], keep="last"))
        assert soundness.find_fault(before, after, world.SCALE) is None


def test_a_bad_night_from_the_command_line(command, trained, tmp_path, client_of):
    def run(*words, **options):
        return command(*words, "--db", trained, **options)

    write_table(tmp_path / "bad.csv", [shuffled("rating")])
    assert "--overwrite" in run("import", "bad.csv", fails=True)
    assert "Added:      0\nChanged:    3," in run("import", "bad.csv", "--overwrite")
    reason = run("train", "--preset=fast", "--models=movie", fails=3)
    assert "Run 2 was saved, and held back" in reason and "runs activate 2" in reason
    assert "2  held back" in run("runs", "list")
    client = client_of(trained)
    assert client.get("/health/ready").json()["run"] == 1
    assert json.loads(client.get("/metrics/rmse?run=2").text)["run"] == 2
    run("runs", "activate", 2)
    eventually(lambda: client.get("/health/ready").json()["run"] == 2)


@pytest.mark.parametrize("column", ["rating", "user_id", "movie_id"])
def test_shuffled_columns_are_held_back_unless_always(starcast, column):
    starcast.import_ratings(shuffled(column), overwrite=True)
    for _ in range(2):  # Nor does a run that was held back vouch for the next.
        with pytest.raises(HeldBackError, match="mixed up") as held:
            starcast.train(**QUICK, keep=1)
    assert statuses(starcast) == {3: held.value.reason, 1: "active"}
    starcast.train(**QUICK, activate="always")
    starcast.import_ratings(world.ratings(), overwrite=True)
    assert starcast.predict("u0", "m0")["run"] == 4 and starcast.train(**QUICK).run == 5


def test_a_large_run_is_judged_on_a_sample_of_its_users(starcast, monkeypatch):
    monkeypatch.setattr(soundness, "SAMPLE_SIZE", 2000)
    starcast.import_ratings(shuffled("rating"), overwrite=True)
    with pytest.raises(HeldBackError):
        starcast.train(**QUICK)


def test_other_options_and_more_ratings_are_never_held_back(db_url):
    ratings = world.ratings()
    with Starcast(db_url) as starcast:
        for count, options in (
            (1500, {"models": ["bayesian"]}),
            (2500, {"models": ["global_mean"], "seed": 7}),
            (3500, {"models": ["svd"], "split": "time", "min_ratings": 20}),
            (len(ratings), {"models": ["movie"], "test": shuffled("rating").slice(0, 500)}),
        ):
            starcast.import_ratings(ratings.slice(0, count))
            assert starcast.train(preset="fast", **options).run == starcast.predict(1, 1)["run"]


def test_a_run_that_was_never_active_is_never_served(db_url):
    with Starcast(db_url) as starcast:
        starcast.import_ratings(world.ratings())
        starcast.train(**QUICK, activate="never")
        with pytest.raises(StarcastError, match="No run is active"):
            starcast.predict("u0", "m0")
        starcast.activate(1)
        starcast.train(**QUICK), starcast.train(**QUICK, activate="never")
        with starcast.store.writing() as connection:
            chunks.discard_image(connection, 2)
        assert starcast.predict("u0", "m0")["run"] == 1


@pytest.mark.parametrize("activate", ["checked", "always"])
@pytest.mark.parametrize("part", ["image", "manifest"])
def test_a_run_that_cannot_be_loaded_back_is_not_activated(starcast, activate, part):
    def spoil(step, done=0, total=None):
        if step == "Checking the run":
            with starcast.store.writing() as connection:
                own = (tables.run_parts.c.run_id == 2) & (tables.run_parts.c.name == part)
                connection.execute(sa.delete(tables.run_parts).where(own))
                if part == "manifest":  # It passes its checksum, and names no class of ours.
                    chunks.write(connection, 2, part, [b'{"class": ["no", "No"], "fields": {}}'])

    with pytest.raises(HeldBackError, match="cannot be loaded back"):
        starcast.train(**QUICK, activate=activate, progress=spoil)
    with pytest.raises(StarcastError, match="Train again"):
        starcast.activate(2)
    assert starcast.predict("u0", "m0")["run"] == 1


def test_a_slower_job_does_not_displace_a_newer_run(starcast):
    def overtake(step, done=0, total=None):
        if step == "Checking the run":
            starcast.train(**QUICK)

    assert starcast.train(**QUICK, progress=overtake).run == 2
    assert statuses(starcast) == {3: "active", 2: None, 1: None}
    assert registry.verify(starcast.store, 2).was_active is False
