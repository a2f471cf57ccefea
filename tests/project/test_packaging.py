"""The project as users install it. These build environments, so `make test` leaves them out."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml

from harness.postgres import PASSWORD
from harness.servers import ROOT, Server

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(1200)]
PAIR = {"user_id": 1, "movie_id": 260}


@pytest.fixture
def clone(tmp_path):
    """The working tree's files, as a repository of their own."""
    listed = subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True
    )
    for name in listed.splitlines():
        if (ROOT / name).exists():
            (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "clone" / name)
    commit = "git init -q && git add . && git -c user.name=test -c user.email= commit -qm test"
    shell(commit, tmp_path / "clone")
    return tmp_path / "clone"


def shell(line, folder):
    return subprocess.run(
        line, shell=True, cwd=folder, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def test_the_demo_from_a_git_url(clone, tmp_path):
    shell(f"python3 -m venv env && env/bin/pip install -q git+{clone.as_uri()}", tmp_path)
    shutil.rmtree(clone)
    with Server("env/bin/starcast", "demo", "--port={port}", cwd=tmp_path, wait=300) as demo:
        assert demo.client.post("/predict", json=PAIR).json()["model"] == "stacked"


def test_the_readme_from_a_clean_clone(clone):
    readme = (clone / "README.md").read_text("utf-8")
    assert "make demo" in readme
    with Server("make", "demo", "PORT={port}", cwd=clone, wait=900) as demo:
        calls = re.findall(r"^\s*(curl (?:.*\\\n)*.*)", readme + demo.log(), re.MULTILINE)
        assert len(calls) >= 5
        for call in calls:
            line = call.replace(":8000", f":{demo.port}").replace(
                "curl", "curl -fsS --noproxy '*'", 1
            )
            assert shell(line, clone).startswith("{")


def test_the_image_and_the_compose_services_as_far_as_no_engine_allows(
    clone, tmp_path, postgres, program
):
    """The Dockerfile's build steps make and install a wheel. The services' commands then use it."""

    def services(**variables):
        line = shlex.join(["env", *map("=".join, variables.items()), program("docker-compose")])
        return yaml.safe_load(shell(f"{line} config", clone))["services"]

    compose = services(POSTGRES_PASSWORD=PASSWORD)
    assert compose["db"]["environment"]["POSTGRES_PASSWORD"] == PASSWORD
    assert compose["api"]["init"] and compose["job"]["init"]
    widely = services(STARCAST_PUBLISH_ON="0.0.0.0")["api"]
    assert widely["ports"][0]["host_ip"] == widely["environment"]["STARCAST_PUBLISHED_ON_LOOPBACK"]
    assert [name for name, service in compose.items() if "ports" in service] == ["api"]
    assert compose["api"]["ports"][0]["host_ip"] == "127.0.0.1"
    assert compose["api"]["depends_on"]["job"]["condition"] == "service_completed_successfully"
    assert compose["job"]["depends_on"]["db"]["condition"] == "service_healthy"
    assert not compose["api"]["environment"]["STARCAST_API_KEYS"]
    building, running = (clone / "Dockerfile").read_text().replace("\\\n", "").split("\nFROM ")[-2:]
    assert "\nUSER starcast" in running
    for line in re.findall("^RUN (.*)", building, re.MULTILINE):
        shell(line.replace("/opt/starcast", str(tmp_path / "env")), clone)
    shutil.rmtree(clone)
    starcast, url = tmp_path / "env" / "bin" / "starcast", postgres.new_database()
    env = compose["api"]["environment"]
    assert compose["job"]["environment"].items() <= env.items()
    address = env["STARCAST_DATABASE_URL"].replace("db/starcast", url.rpartition("@")[2])
    env = {**env, "STARCAST_DATABASE_URL": address}
    for _ in range(2):
        subprocess.run([starcast, *compose["job"]["command"]], env=os.environ | env, check=True)
    assert compose["trainer"]["environment"] == compose["job"]["environment"]
    assert compose["trainer"]["restart"] == "unless-stopped" and compose["trainer"]["init"]
    training = [starcast, *compose["trainer"]["command"]]
    with subprocess.Popen(training, env=os.environ | env, stderr=subprocess.PIPE) as trainer:
        first_line = trainer.stderr.readline()
        trainer.terminate()
    assert b"nothing new" in first_line and trainer.returncode == 0
    # The address is narrowed, since this machine is no container.
    words = shlex.join(compose["api"]["command"]).replace("0.0.0.0", "127.0.0.1").split()
    with Server(starcast, *words, "--port={port}", env=env, cwd=tmp_path) as api:
        assert api.client.post("/predict", json=PAIR).json()["run"] == 1
        assert api.client.get("/static/plotly.min.js").is_success
        check = [
            word.replace("8000", str(api.port)) for word in compose["api"]["healthcheck"]["test"]
        ]
        subprocess.run([starcast.with_name("python"), *check[2:]], check=True)
    with Server(starcast, "demo", "--port={port}", cwd=tmp_path, wait=300) as demo:
        assert demo.client.post("/predict", json=PAIR).json()["user_known"]
