"""The docs name all that there is and nothing else, and their examples run."""

import re

import typer

from harness.servers import ROOT
from starcast import Starcast
from starcast.cli import app
from starcast_core.serving.requests import Filter
from starcast_core.serving.rules import Rules
from starcast_service.access import Access
from starcast_service.dependencies import CHECKS
from starcast_service.routes import ROUTERS
from starcast_service.settings import Settings
from starcast_training.models import RECIPES
from tests import world

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def spans(text):
    """What is between backticks."""
    return re.findall(r"(?<!`)`([^`\n]+)`", text)


def table(name, heading):
    """The table whose first column has this heading: each span of that column, and its row."""
    (lines,) = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", page(name), re.MULTILINE)
    rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)] for line in lines.splitlines()]
    return {span: cells for _, first, *cells in rows for span in spans(first)}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", " ".join(spans(text))))


def test_each_route_has_its_parameters_and_its_key(client):
    documented, paths = table("api.md", "Call"), client.get("/openapi.json").json()["paths"]
    routes = {
        f"{min(route.methods)} {route.path}": route
        for router in ROUTERS
        for route in router.routes
        if router.include_in_schema
    }
    assert set(documented) == set(routes)
    keys = {"none": Access.PUBLIC, "read": Access.READ, "full": Access.FULL}
    for call, (takes, _, key, _) in documented.items():
        method, path = call.split()
        parameters = paths[path][method.lower()].get("parameters", ())
        named = {span for span in spans(takes) if span.isidentifier()}
        named |= set(Filter.model_fields) if "filters" in takes else set()
        if method == "GET":
            assert named == {own["name"] for own in parameters if own["in"] == "query"}, call
        checks = CHECKS[keys[key.partition(";")[0]]]
        assert routes[call].dependencies[: len(checks)] == checks, call


def test_every_filter_setting_and_model():
    assert set(table("api.md", "Filter")) == set(Filter.model_fields)
    assert set(table("rules.md", "Rule")) == set(Rules.model_fields)
    assert list(table("models.md", "`model`")) == [recipe.name for recipe in RECIPES]
    sources = [path for own in ("core", "training") for path in (ROOT / own).rglob("*.py")]
    read = re.findall(r"STARCAST_[A-Z_]+", "".join(path.read_text("utf-8") for path in sources))
    settings = {f"STARCAST_{name.upper()}" for name in Settings.model_fields}
    assert set(table("operations.md", "Variable")) == settings | set(read)


def test_every_command_and_flag():
    def commands(command, name=""):
        options = [own for own in command.params if own.param_type_name == "option"]
        yield name.strip(), {max(option.opts, key=len) for option in options}
        for word, child in getattr(command, "commands", {}).items():
            yield from commands(child, f"{name} {word}")

    flags = dict(commands(typer.main.get_command(app)))
    documented = {re.match(r"[a-z ]+", span)[0].strip() for span in table("command.md", "Command")}
    assert documented == set(flags) - {"", "runs", "events"}
    named = flags_in(
        "".join(page(f"{own}.md") for own in ("command", "importing", "events", "attributes"))
    )
    assert named == {"--help"}.union(*flags.values())


def test_every_method():
    documented = {span.partition("(")[0] for span in table("python.md", "Method")}
    assert documented == {name for name in vars(Starcast) if name[0] != "_"} - {"engine", "sides"}


def test_the_architecture_names_every_room_and_only_files_that_exist():
    packages = [ROOT / name / f"starcast_{name}" for name in ("core", "training", "service")]
    paths = {span for span in spans(page("architecture.md")) if re.fullmatch(r"\S+(/|\.py)", span)}
    for package in packages[:2]:
        assert {f"{path.parent.name}/" for path in package.glob("*/__init__.py")} < paths
    for path in paths:
        assert any((folder / path).exists() for folder in (ROOT, *packages)), path


def test_links_lead_to_a_file_and_a_heading():
    links = [
        (own.parent / target if target else own, anchor)
        for own in PAGES
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", own.read_text("utf-8"))
    ]
    assert len(links) > 30
    for target, anchor in links:
        assert target.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]


def test_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world.ratings().to_pandas().to_csv("ratings.csv", index=False)
    examples = [
        code
        for own in PAGES
        for code in re.findall("```python\n(.*?)```", own.read_text("utf-8"), re.DOTALL)
    ]
    assert len(examples) >= 2
    for code in examples:
        exec(code, {})
