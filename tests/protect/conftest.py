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
def from_photos(london, tmp_path_factory):
    """The result of protecting the unaligned photos. A few pixels stand in for a recogniser."""
    task = {"keep": "smile", "hide": "person", "person": "person", "rank": 1, "finder": "cascade"}
    return workflows.protect(
        london / "photos",
        labels=london / "photos.csv",
        recogniser=lambda faces: faces[:, ::8, ::8, 0].reshape(len(faces), -1),
        out=tmp_path_factory.mktemp("photos") / "out",
        **task,
    )
