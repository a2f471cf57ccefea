"""`train --every`, its lease, and what is kept."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack, suppress

import psutil
import pytest
import sqlalchemy as sa
import typer
from prometheus_client.parser import text_string_to_metric_families

from harness.postgres import Postgres
from harness.servers import STARCAST, eventually
from starcast import HeldBackError, Starcast, StarcastError
from starcast.cli.training import seconds_in
from starcast.trainer import NICENESS, next_time
from starcast_core.runs import registry
from starcast_core.store import tables, training
from starcast_core.store.training import LastJob, Lease, Outcome
from tests import world
from tests.training.test_activation import shuffled

QUICK = {"preset": "fast", "models": ["movie"]}


class Trainer:
    """`train --every` in a process group of its own."""

    def __init__(self, url, log, flags, env):
        self._log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [*STARCAST, "train", "--db", url, *flags],
                stderr=file,
                start_new_session=True,
                env=os.environ | env,
            )

    def said(self, text):
        return self._log.read_text().count(text)

    def job(self):
        children = psutil.Process(self.process.pid).children()
        return next((own for own in children if "--multiprocessing-fork" in own.cmdline()), None)

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture
def trainer(tmp_path):
    with ExitStack() as stack:

        def start(url, *flags, every="0.3s", **env):
            log = tmp_path / f"{time.monotonic_ns()}.log"
            started = Trainer(url, log, ["--every", every, *flags], env)
            stack.callback(started.close)
            return started

        yield start


def is_outdated(starcast):
    with starcast.store.reading() as connection:
        return registry.is_outdated(connection)


def status_of(store):
    with store.reading() as connection:
        return training.read_status(connection)


def gauges(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        sample.labels.get("result") or sample.name.removeprefix("starcast_training_"): sample.value
        for family in families
        for sample in family.samples
        if sample.name.startswith("starcast_training_")
    }


def test_two_trainers_train_once_for_a_change_with_the_active_runs_options(
    starcast, trained, trainer, client_of
):
    starcast.train(**QUICK, seed=7, goal="liked")
    client, both = client_of(trained), [trainer(trained, "--seed=3") for _ in range(2)]
    eventually(lambda: all(own.said("nothing new") for own in both))
    before = time.time()
    starcast.rate("newcomer", "m0", 5)
    job = eventually(lambda: both[0].job() or both[1].job())
    eventually(lambda: job.nice() >= NICENESS and gauges(client)["running"])
    eventually(lambda: all(own.said("nothing new") == 2 for own in both), 120)
    assert sorted(own.said("Training.") for own in both) == [0, 1]
    assert [(own.info.id, own.active) for own in starcast.runs()] == [(3, 1), (2, 0), (1, 0)]
    options = starcast.rmse().protocol.options
    assert (options.models, options.goal, options.seed) == (("movie",), ("liked",), 3)
    found = gauges(client)
    assert (found["activated"], found["failed"], found["running"], found["needed"]) == (1, 0, 0, 0)
    assert before < found["last_timestamp_seconds"] - found["last_duration_seconds"] < time.time()
    for own in both:
        own.process.terminate()
        assert own.process.wait(10) == 0 and not own.said("Traceback")


def test_it_outlasts_a_killed_job_and_a_run_that_is_held_back(trained_sqlite, trainer):
    with Starcast(trained_sqlite) as starcast:
        starcast.import_ratings(shuffled("rating"), overwrite=True)
        running = trainer(trained_sqlite, "--models=movie")
        eventually(running.job).kill()
        eventually(lambda: running.said("It may have run out of memory"))
        eventually(lambda: running.said("nothing new"), 120)
        assert status_of(starcast.store).last.result == "held back"
        assert [(own.info.id, own.active) for own in starcast.runs()] == [(2, 0), (1, 1)]


def test_a_failure_is_shown_and_the_next_job_waits(trained_sqlite, trainer, command, client):
    assert client.put("/movies/m0", json={"year": 1999}).is_success
    running = trainer(trained_sqlite, every="6h", STARCAST_MEMORY_GB="0.001")
    eventually(lambda: running.said("The next job is due"))
    assert running.said("Training failed. Training on") == 1
    assert gauges(client)["failed"] == gauges(client)["needed"] == 1
    assert "The last job failed" in command("runs", "list", "--db", trained_sqlite)


def test_a_change_waits_until_the_interval_since_the_last_job_has_passed(trained_sqlite, trainer):
    running = trainer(trained_sqlite, every="6h")
    eventually(lambda: running.said("nothing new"))
    with Starcast(trained_sqlite) as starcast:
        starcast.rate("newcomer", "m0", 5)
    eventually(lambda: running.said("The next job is due"))
    assert not running.said("Training.")


def test_it_outlasts_a_database_that_is_away_at_the_start_and_during_a_job(postgres, trainer):
    # `postgres` only skips this where there is none: the test stops a server of its own.
    with Postgres() as own, Starcast(url := own.new_database()) as starcast:
        starcast.import_ratings(world.ratings())
        own.stop()
        running = trainer(url, "--preset=fast", "--models=movie")
        eventually(lambda: running.said("Cannot use the database"))
        own.start()
        eventually(running.job)
        own.stop()
        eventually(lambda: running.said("Training failed. Cannot use the database"), 120)
        own.start()
        eventually(lambda: running.said("nothing new"), 120)
        assert starcast.predict("u0", "m0")["run"] == 1 and not running.said("p%")


@pytest.mark.parametrize("by_hand", ["train", "activate"])
def test_it_gives_way_to_what_is_done_by_hand(trained_sqlite, trainer, by_hand):
    with Starcast(trained_sqlite) as starcast:
        starcast.train(**QUICK, activate="never")
        starcast.rate("newcomer", "m0", 5)
        running = trainer(trained_sqlite, every="6h")
        (job := eventually(running.job)).suspend()
        starcast.train(**QUICK) if by_hand == "train" else starcast.activate(2)
        eventually(lambda: running.said("gives way") and not job.is_running())
        eventually(lambda: running.said("nothing new"), 120)
        assert starcast.rmse().run == 3 and starcast.rmse().serving == "movie"


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_ends_with_its_trainer(trained_sqlite, trainer, ending):
    with Starcast(trained_sqlite) as starcast:
        starcast.rate("newcomer", "m0", 5)
        running = trainer(trained_sqlite)
        job = eventually(running.job)
        running.process.send_signal(ending)
        running.process.wait(10)
        eventually(lambda: not job.is_running() or job.status() == psutil.STATUS_ZOMBIE)
        assert status_of(starcast.store).is_training == (ending == signal.SIGKILL)
        assert len(starcast.runs()) == 1


def test_a_lease_is_renewed_lapses_and_can_be_taken_away(store, monkeypatch):
    def if_free(_, status):
        return not status.is_training

    monkeypatch.setattr(training, "RENEW_EVERY", 0.02)
    first, second, third = Lease(store), Lease(store), Lease(store)
    assert first.take(if_free) and not second.take(if_free)
    with store.writing() as connection:
        connection.execute(sa.update(tables.training).values(expires=0))
    with first.renewed():
        eventually(lambda: status_of(store).is_training)
        monkeypatch.setattr(training, "LEASE", -1)
        second.take()
        eventually(lambda: first.is_lost)
    first.give_back(Outcome("activated", "It is not the holder."))
    assert third.take(if_free) and "may have been killed" in status_of(store).last.message
    third.give_back(Outcome("failed", "Again."))
    assert status_of(store).holder is None and status_of(store).last.failures >= 2


def test_the_wait_doubles_after_each_failure_up_to_the_interval():
    def wait(failures):
        return next_time(LastJob("failed", "", 0, 100, failures), 3600)

    assert [wait(failures) for failures in (0, 1, 2, 3, 7, 5000)] == [
        3600,
        160,
        220,
        340,
        3600,
        3600,
    ]


def test_every_kind_of_change_calls_for_a_run_and_nothing_else_does(empty):
    def is_change(action):
        action()
        found = is_outdated(empty)
        with empty.store.writing() as connection:  # As if a run had been trained.
            version = registry.read_version(connection)._asdict()
            connection.execute(sa.update(tables.runs).values(version))
        return found

    assert not is_outdated(empty)
    empty.import_ratings(world.ratings())
    assert is_outdated(empty)
    empty.train(**QUICK)
    unrated = world.table_of([("u0", "m0", 0, world.START), *world.rows_of(world.ratings())[:9]])
    for action in (
        lambda: empty.import_ratings(world.table_of([("new", "m0", 3)])),
        lambda: empty.import_ratings(unrated, unrated=0, event="glance"),
        lambda: empty.import_events(world.events()),
        lambda: empty.import_movies(world.movies_table()),
        lambda: empty.import_users(world.user_attributes()),
        lambda: empty.set_scale(0, 5),
        lambda: empty.prune_events(1),
    ):
        assert is_change(action) and not is_change(action)
    assert is_change(lambda: empty.record("u0", "m0", "view")) and is_change(
        lambda: empty.erase("u0")
    )
    assert not is_change(lambda: (empty.recommend("u1"), empty.online()))
    assert not is_change(lambda: empty.import_events(world.events(1), dry_run=True))


def test_a_run_that_waited_for_a_trial_does_not_pass_for_the_active_one(trained_sqlite):
    with Starcast(trained_sqlite) as starcast:
        starcast.rate("newcomer", "m0", 5)
        starcast.train(**QUICK, activate="never")
        assert is_outdated(starcast)
        starcast.try_run(2)
        assert not is_outdated(starcast)
        starcast.stop_trial()
        assert is_outdated(starcast)


def test_runs_that_are_held_back_push_out_no_good_one(trained_sqlite):
    with Starcast(trained_sqlite) as starcast:
        starcast.train(**QUICK)
        starcast.train(**QUICK, activate="never")
        starcast.import_ratings(shuffled("rating"), overwrite=True)
        for _ in range(3):
            with pytest.raises(HeldBackError):
                starcast.train(**QUICK, keep=2)
        assert [own.info.id for own in starcast.runs()] == [6, 5, 3, 2, 1]
        starcast.activate(1)
        assert starcast.predict("u0", "m0")["run"] == 1


def test_a_job_by_hand_records_its_failure_too(empty):
    with pytest.raises(StarcastError) as failure:
        empty.train(**QUICK)
    assert status_of(empty.store).last[:2] == ("failed", str(failure.value))


def test_times_and_mistakes(command):
    assert [*map(seconds_in, ["6h", "1h30m", " 1D ", "90 s"])] == [21_600, 5400, 86_400, 90]
    for wrong in "6", "0s", "-1h", "soon", "6 months", "":
        with pytest.raises(typer.BadParameter, match="such as"):
            seconds_in(wrong)
    assert "neither" in command("train", "--every=6h", "--json", fails=2)
    assert "bayesain" in command("train", "--every=6h", "--models=bayesain", fails=True)
