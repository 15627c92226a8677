import pytest

from limen import workflows


@pytest.fixture(scope="session")
def protected(drawn_faces, tmp_path_factory):
    """The output folder of the default method, keeping the smile and hiding identity."""
    out = tmp_path_factory.mktemp("protected") / "out"
    task = {"keep": "smile", "hide": "person", "person": "person"}
    workflows.protect(drawn_faces / "images", labels=drawn_faces / "labels.csv", out=out, **task)
    return out


@pytest.fixture(scope="session")
def london(shared_data):
    return shared_data / "london"


@pytest.fixture(scope="session")
def protect_photos(london, tmp_path_factory):
    """Return a function that protects the unaligned photos."""
    task = {"keep": "smile", "hide": "person", "person": "person", "rank": 1, "find_faces": True}

    def run(**options):
        out = tmp_path_factory.mktemp("photos") / "out"
        return workflows.protect(
            london / "photos", labels=london / "photos.csv", out=out, **task, **options
        )

    return run
