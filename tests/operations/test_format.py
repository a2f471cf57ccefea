"""Stored runs do not depend on Python's names, and declare all that they hold of a user."""

import dataclasses
import gzip
import json

import numpy as np
import pytest

from starcast import Starcast
from starcast_core.data.scale import Scale
from starcast_core.errors import DamagedRunError
from starcast_core.runs import registry, tags, upgrades
from starcast_core.runs.packing import Packed, field_names, unpack
from tests import world
from tests.operations.make_fixture import FIXTURES


def fields_by_tag(node):
    found = {node["tag"]: set(node["fields"])} if "tag" in node else {}
    for child in node.get("fields", {}).values():
        found |= fields_by_tag(child)
    return found


def test_the_types_are_those_of_the_latest_formats_store(tmp_path):
    """If this fails, a stored type has changed: add a format to `UPGRADES`, and make its stores."""
    packed = FIXTURES / f"format-{upgrades.FORMAT}.db.gz"
    (tmp_path / "old.db").write_bytes(gzip.decompress(packed.read_bytes()))
    with Starcast(tmp_path / "old.db") as starcast, starcast.store.reading() as connection:
        manifest = json.loads(registry.read_manifest(connection, registry.find(connection)))
    assert manifest["format"] == upgrades.FORMAT
    assert fields_by_tag(manifest) == {
        tag: set(field_names(kind)) for tag, kind in tags.TYPES.items()
    }


def test_a_class_can_be_renamed_and_moved(monkeypatch):
    manifest = Packed(Scale(1, 5)).manifest
    moved = dataclasses.make_dataclass("Range", ["low", "high"])
    monkeypatch.setitem(tags.TYPES, "scale", moved)
    assert unpack(manifest, b"") == moved(1, 5)


def test_upgrades_apply_in_turn_from_the_format_that_was_written(monkeypatch):
    steps = {
        3: upgrades.Upgrade({"bounds": "range"}, {"range": {"min": "least"}}),
        5: upgrades.Upgrade({"range": "scale"}, {"scale": {"least": "low"}}),
    }
    monkeypatch.setattr(upgrades, "UPGRADES", steps)
    for written, tag, name in (2, "bounds", "min"), (4, "range", "least"), (5, "scale", "low"):
        node = {"format": written, "tag": tag, "fields": {name: {"value": 1}, "high": {"value": 5}}}
        assert unpack(json.dumps(node), b"") == Scale(1, 5)
    with pytest.raises(DamagedRunError):
        unpack(json.dumps(node | {"tag": "range"}), b"")


def test_a_type_with_no_tag_is_not_stored():
    with pytest.raises(TypeError, match="give it a tag"):
        Packed(dataclasses.make_dataclass("Untagged", ["size"])(1))


def arrays_in(value, path="run"):
    if isinstance(value, np.ndarray):
        yield path, value
    elif names := field_names(value):
        for name in names:
            yield from arrays_in(getattr(value, name), f"{path}.{name}")
    elif isinstance(value, dict):
        for name, own in value.items():
            yield from arrays_in(own, f"{path}.{name}")


def test_every_array_over_users_or_ratings_is_declared(trained_sqlite):
    """Otherwise erasing a user would leave their part of it. Every model is in this run."""
    with Starcast(trained_sqlite) as starcast:
        run = starcast.engine.run
    declared = {id(array) for user_array in run.user_arrays() for array in user_array}
    lengths = world.USERS, world.USERS + 1, len(world.ratings())
    found = {
        path: id(array)
        for path, array in arrays_in(run)
        if len(array) in lengths and not path.startswith(("run.catalogue", "run.titles"))
    }
    assert "run.models.bayesian_time.scorer.user_day.starts" in found
    assert [path for path, array in found.items() if array not in declared] == []
