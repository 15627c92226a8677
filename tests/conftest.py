"""Fixtures for what a machine may lack. Elsewhere such tests skip; in CI a skip is a failure."""

import gc
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from typer.testing import CliRunner

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

pytest_plugins = ["learning_fixtures", "release_fixtures", "stimulus_fixtures"]

ROOT = Path(__file__).parents[1]
# Their terms keep them out of the repository, so this is the one skip that CI allows.
NO_DATA = "needs the real data sets: see docs/benchmarks/README.md"
NO_NETWORKS = "needs the pretrained networks in LIMEN_TEST_MODELS: see docs/models.md"


def pytest_ignore_collect(collection_path, config):
    """Merely importing these takes half a minute, so a run that would leave them out does not."""
    needs_torch = collection_path.name in ("test_pretrained.py", "test_torch.py")
    return (needs_torch and config.option.markexpr == "not slow") or None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"shared_data", "demo"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    gc.freeze()  # The libraries' objects would be gone through in every collection of garbage.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skip_fails_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skip_fails_in_ci((yield))


def _skip_fails_in_ci(report):
    if report.skipped and os.environ.get("LIMEN_NO_SKIPS") and NO_DATA not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"Skipped, which CI does not allow: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("LIMEN_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(NO_DATA)
    return folder


@pytest.fixture(scope="session", autouse=True)
def models_folder(tmp_path_factory):
    """A models folder with the networks of LIMEN_TEST_MODELS, into which nothing is downloaded.

    Its path never changes, because workers outlive a test and keep their first environment.
    """
    from limen.weights import NETWORKS, _folder

    folder = tmp_path_factory.mktemp("models")
    source = Path(os.environ.get("LIMEN_TEST_MODELS", ROOT / ".venv" / "networks"))
    absent = {each for each in NETWORKS.values() if not (source / each.file).is_file()}
    for network in set(NETWORKS.values()) - absent:
        shutil.copy(source / network.file, folder)

    def download(network, real=_folder._download):
        return pytest.skip(NO_NETWORKS) if network in absent else real(network)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIMEN_MODELS", str(folder))
        patch.setenv("LIMEN_OFFLINE", "1")
        patch.setattr(_folder, "_download", download)
        yield folder


@pytest.fixture(scope="session")
def networks(models_folder):
    """The models folder. For tests that reach a network only in a worker or another process."""
    from limen.weights import NETWORKS

    if not all((models_folder / each.file).is_file() for each in NETWORKS.values()):
        pytest.skip(NO_NETWORKS)
    return models_folder


@pytest.fixture
def no_networks(models_folder):
    """The models folder is empty for the length of the test."""
    aside = models_folder.rename(models_folder.with_suffix(".aside"))
    yield
    shutil.rmtree(models_folder, ignore_errors=True)
    aside.rename(models_folder)


@pytest.fixture(scope="session")
def drawn_faces(tmp_path_factory):
    """`images/` and `labels.csv` (image, person, smile, glasses) for 120 drawn people."""
    from limen.faces._drawn import write_faces

    folder = tmp_path_factory.mktemp("drawn")
    write_faces(folder, 120, np.random.default_rng(0))
    return folder


@pytest.fixture(scope="session")
def run_cli():
    from limen.cli._app import app

    def run(*arguments):
        return CliRunner().invoke(app, [str(item) for item in arguments], catch_exceptions=False)

    return run


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def postgres_server():
    """Start a private server that listens on a Unix socket only, and yield the socket's folder."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian[-1] if debian else None)
    if initdb is None:
        pytest.skip("needs PostgreSQL's initdb")
    programs = Path(initdb).resolve().parent
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="limen-pg-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "--username=limen", "--auth=trust", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "-l", f"{folder}/log", "-o", f"-k {folder} -c listen_addresses=''", "start")
        yield folder
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def postgres_url(postgres_server):
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(
        host=postgres_server, user="limen", dbname="postgres", autocommit=True
    ) as db:
        db.execute(f"CREATE DATABASE {name}")
    return f"postgresql+psycopg://limen@/{name}?host={postgres_server}"
