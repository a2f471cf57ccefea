"""The docs name all that there is, and their examples run."""

import re

import typer

from harness.servers import ROOT
from starcast import Starcast
from starcast.cli import app
from starcast_service.settings import Settings
from starcast_training.models import RECIPES
from tests import world

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def missing(names, *pages):
    text = "".join((ROOT / "docs" / page).read_text("utf-8") for page in pages)
    return [name for name in names if name not in text]


def test_every_route_and_parameter(client):
    names = []
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            names.append(f"{method.upper()} {path}")
            names += [own["name"] for own in operation.get("parameters", ())]
    assert missing(names, "api.md") == []


def test_every_command_and_flag():
    def names(command):
        yield from (max(p.opts, key=len) for p in command.params if p.param_type_name == "option")
        for name, child in getattr(command, "commands", {}).items():
            yield from (name, *names(child))

    assert missing(set(names(typer.main.get_command(app))), "command.md", "importing.md") == []


def test_every_setting_model_and_method():
    sources = "".join(
        p.read_text("utf-8") for own in ("core", "training") for p in (ROOT / own).rglob("*.py")
    )
    settings = {f"STARCAST_{name.upper()}" for name in Settings.model_fields}
    assert missing(settings | set(re.findall(r"STARCAST_[A-Z_]+", sources)), "operations.md") == []
    assert missing([f"`{recipe.name}`" for recipe in RECIPES], "models.md") == []
    assert missing([name for name in vars(Starcast) if name[0] != "_"], "python.md") == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world.ratings().to_pandas().to_csv("ratings.csv", index=False)
    examples = [
        code
        for page in PAGES
        for code in re.findall("```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]
    assert len(examples) >= 2
    for code in examples:
        exec(code, {})
