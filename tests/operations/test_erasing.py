"""An erasure says that it is done only when it is, and stops nothing else."""

import random
import re
import resource
from pathlib import Path

import pytest
import sqlalchemy as sa

from harness.servers import eventually, serve
from starcast import Starcast, StarcastError
from starcast_core.maintenance import erasure
from starcast_core.runs import chunks
from starcast_core.serving.follower import Follower
from starcast_core.store import tables
from tests import world
from tests.world import without_ids

QUICK = {"preset": "fast", "models": ["movie_user_reg"]}


def holders(folder, user_id):
    """The files that hold the id."""
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return [file.name for file in files if user_id.encode() in file.read_bytes()]


def is_known(client, user):
    return client.post("/predict", json={"user_id": user, "movie_id": "m0"}).json()["user_known"]


def test_a_reader_of_sqlite_makes_an_erasure_say_so(client, trained_sqlite, tmp_path, monkeypatch):
    monkeypatch.setattr(erasure, "READER_WAIT", 0.2)
    with Starcast(trained_sqlite) as other, other.store.reading() as reader:
        reader.exec_driver_sql("SELECT * FROM starcast_ratings").first()
        refused = client.delete("/users/u77")
        assert refused.status_code == 503 and "erase again" in refused.text
        assert not is_known(client, "u77") and other.rate("u0", "m0", 5)
    assert client.delete("/users/u77").is_success


def test_the_copy_that_a_killed_trainer_left_goes_with_an_erasure(trained_sqlite, tmp_path):
    with Starcast(trained_sqlite) as starcast:
        starcast.store.cache_folder.mkdir()
        (starcast.store.cache_folder / "training-dead.db").write_text("someone")
        starcast.rate("someone", "m0", 5)
        assert "training-dead.db" in holders(tmp_path, "someone")
        starcast.erase("someone")
    assert holders(tmp_path, "someone") == []


def test_training_clears_the_copies_that_sqlite_leaves_in_moving_rows(tmp_path):
    chance = random.Random(0)
    users = [f"person-{chance.getrandbits(40):010x}@example.org" for _ in range(1500)]
    rows = [{"user_id": chance.choice(users), "movie_id": n, "rating": 3} for n in range(12_000)]
    erased = set(users[:500])
    with Starcast(tmp_path / "store.db") as starcast:
        starcast.set_scale(1, 5)
        starcast.rate_many(rows[:6000]), starcast.rate_many(rows[6000:])
        for user in users[:500]:
            erasure.erase(starcast.store, user)

    def remnants():
        return erased & set(
            re.findall("person-.{22}", (tmp_path / "store.db").read_text("latin-1"))
        )

    assert remnants()
    with Starcast(tmp_path / "store.db") as starcast:
        trained_on = starcast.train(**QUICK).protocol.ratings
    assert not remnants() and trained_on == sum(row["user_id"] not in erased for row in rows)


def test_a_cache_whose_folder_cannot_be_written_is_erased_all_the_same(
    starcast, trained, client_of
):
    client, folder = client_of(trained), starcast.store.cache_folder
    (folder / "lock").unlink(missing_ok=True)
    (folder / "lock").mkdir()  # Unlike a mode, this stops root too.
    assert is_known(client, "u77") and holders(folder, "u77")
    assert client.delete("/users/u77").is_success
    assert not is_known(client, "u77") and holders(folder, "u77") == []
    starcast.rate("later", "m0", 5)
    eventually(lambda: is_known(client, "later"))


def test_a_cache_that_cannot_be_written_hides_the_user_and_says_so(
    postgres, postgres_template, tmp_path
):
    url = postgres.new_database(postgres_template)
    with serve(url, env={"STARCAST_CACHE_DIR": str(tmp_path)}) as server, Starcast(url) as other:
        client, (worker,) = server.client, server.workers()
        _, hard = worker.rlimit(resource.RLIMIT_FSIZE)
        worker.rlimit(resource.RLIMIT_FSIZE, (0, hard))
        refused = client.delete("/users/u77")
        assert refused.status_code == 503 and "cannot be written" in refused.text
        assert not is_known(client, "u77") and holders(tmp_path, "u77")
        lists = [client.get(f"/users/{user}/recommendations").json() for user in ("u77", "nobody")]
        assert lists[0]["items"] == lists[1]["items"] != []
        other.rate("later", "m0", 5)
        eventually(lambda: is_known(client, "later"))
        eventually(lambda: "starcast_in_step 0" in client.get("/metrics").text)
        worker.rlimit(resource.RLIMIT_FSIZE, (hard, hard))
        eventually(lambda: holders(tmp_path, "u77") == [])
        assert client.delete("/users/u77").is_success and not is_known(client, "u77")


@pytest.mark.parametrize("column", ["data", "checksum"])
def test_a_damaged_chunk_takes_down_no_server_with_a_good_cache(
    starcast, trained, client_of, column
):
    clients = [client_of(trained), client_of(trained)]
    before = without_ids(clients[0].get("/users/u0/recommendations").json())
    assert before["items"] and holders(starcast.store.cache_folder, "u77")
    with starcast.store.writing() as connection:
        first = (tables.run_parts.c.name == "image") & (tables.run_parts.c.number == 0)
        junk = {"data": b"junk", "checksum": "junk"}[column]
        connection.execute(sa.update(tables.run_parts).where(first).values({column: junk}))
    for user in "u77", "u78":
        assert clients[0].delete(f"/users/{user}").is_success
        assert holders(starcast.store.cache_folder, user) == []
    starcast.rate("later", "m0", 5)
    for client in clients:
        eventually(lambda client=client: is_known(client, "later"))
        assert not is_known(client, "u77")
        assert without_ids(client.get("/users/u0/recommendations").json()) == before
    if column == "data":  # The cache has mended the store.
        starcast.activate(1)
    else:
        eventually(lambda: "Train again" in clients[0].get("/health/ready").text)


def test_workers_hash_only_the_chunks_that_an_erasure_changed(trained_sqlite, monkeypatch):
    hashed, checksum = [], chunks.checksum
    monkeypatch.setattr("starcast_core.runs.packing.CHUNK", 1024)
    monkeypatch.setattr(chunks, "checksum", lambda data: hashed.append(1) or checksum(data))
    with Starcast(trained_sqlite) as starcast:
        starcast.train(**QUICK, keep=1)
        one, other = workers = Follower(starcast.store), Follower(starcast.store)
        for worker in *workers, *workers:
            worker.refresh()
        n_chunks, path = len(one.served.cached.info.chunk_numbers), one.served.cached.path
        hashed.clear()
        assert one.erase("u77")
        for worker in *workers, *workers:
            worker.refresh()
        assert 0 < len(hashed) < n_chunks / 2 and not other.engine.users.profile("u77").is_known()

        ending = path.read_bytes()[-500:]
        path.chmod(0o600)
        with path.open("r+b") as file:  # Damage that comes with an erasure is still seen.
            file.seek(-500, 2)
            file.write(b"\xff" * 500)
        assert one.erase("u78") and path.read_bytes()[-500:] == ending


@pytest.mark.parametrize("active", [False, True])
def test_a_run_of_a_newer_format_is_no_crash(starcast, active):
    starcast.train(**QUICK, activate="always" if active else "never")
    with starcast.store.writing() as connection:
        connection.execute(sa.update(tables.runs).where(tables.runs.c.id == 2).values(format=99))
        manifest = (tables.run_parts.c.run_id == 2) & (tables.run_parts.c.name == "manifest")
        connection.execute(sa.delete(tables.run_parts).where(manifest))
        chunks.write(connection, 2, "manifest", [b'{"tag": "new"}'])
    if active:
        with pytest.raises(StarcastError, match="Run 2 was written by a newer Starcast"):
            starcast.erase("u77")
    else:
        assert starcast.erase("u77")
    with starcast.store.reading() as connection:
        assert bool(chunks.checksums(connection, 2)) == active
    assert starcast.ratings("u77") == [] and not starcast.predict("u77", "m0")["user_known"]
    assert starcast.import_ratings(world.ratings()).added == 0
