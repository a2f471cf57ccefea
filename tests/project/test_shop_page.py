"""Every command of docs/shop.md runs, and gives what the page says."""

import csv
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from harness.servers import ROOT, serve
from tests.world import listed


def test_the_page_builds_the_shop(tmp_path, program):
    program("curl")
    page = (ROOT / "docs/shop.md").read_text("utf-8")
    (setup, _), *steps = re.findall(r"```sh\n(.*?)```\n\n((?:\|.*?\n)*)", page, re.DOTALL)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(script):
        env = os.environ | {"PATH": path, "no_proxy": "*"}
        done = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0 and '"detail"' not in done.stdout, done.stdout + done.stderr
        return done.stdout

    assert setup.endswith("starcast serve &\n")
    run(setup.removesuffix("starcast serve &\n"))
    with serve(tmp_path / "starcast.db") as server:
        printed = [run(script.replace(":8000", f":{server.port}")) for script, _ in steps]

    for answer, (_, table) in zip(printed, steps, strict=True):
        if table:
            items = json.loads(answer)["items"]
            rows = [f"| {item['title']} | {item['attributes']['price']:g} |" for item in items]
            assert sorted(rows) == table.splitlines()[2:]

    def read(name):
        return list(csv.DictReader((tmp_path / name).read_text("utf-8").splitlines()))

    products = {row["sku"]: row for row in read("products.csv")}
    unsold = products.keys() - {row["sku"] for row in read("orders.csv")}
    own, trending, newest = map(listed, json.loads(printed[0])["rows"])
    assert len({*own, *trending, *newest}) == 16 and len(products) == 76
    assert {products[sku]["in_stock"] for sku in own + trending + newest} == {"yes"}
    assert max(Counter(products[sku]["brand"] for sku in own).values()) == 2
    assert unsold & set(own) and unsold >= set(newest)

    mail = read("mail.csv")
    assert len(mail) == 4 * 60 and "cedar-lantern" not in {row["movie_id"] for row in mail}
    assert all(row["title"] and row["image"] == products[row["movie_id"]]["image"] for row in mail)
    assert sum(bool(row["because"]) for row in mail) > 200
