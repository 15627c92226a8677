"""The models folder. Downloads come from a server on this machine."""

import hashlib
import io
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import pytest

from limen import workflows
from limen.errors import InputError
from limen.weights import NETWORKS, Network, has_model, model_path, models_folder

WEIGHTS = bytes(range(256)) * 500


class Store(BaseHTTPRequestHandler):
    """Redirects, as the hubs do, and then behaves as `server.behaviour` says."""

    def do_GET(self):
        server = self.server
        server.requests.append((self.path, dict(self.headers)))
        if self.path != "/moved":
            self.send_response(302)
            self.send_header("Location", "/moved")
            self.end_headers()
            return
        body = {"wrong": WEIGHTS[::-1], "long": WEIGHTS * 3}.get(server.behaviour, WEIGHTS)
        self.send_response(404 if server.behaviour == "gone" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:50_000])
        if server.behaviour == "together":
            server.both.wait(30)
        if server.behaviour != "cut":
            self.wfile.write(body[50_000:])

    def log_message(self, *_):
        pass


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LIMEN_MODELS", str(tmp_path / "models"))
    return tmp_path / "models"


@pytest.fixture
def store(folder, monkeypatch):
    """A local server of the only known network, `toy`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        server.behaviour, server.requests, server.both = "good", [], threading.Barrier(2)
        url = f"http://127.0.0.1:{server.server_port}/toy.onnx"
        digest = hashlib.sha256(WEIGHTS).hexdigest()
        toy = Network("toy", "Nothing", "MIT", "toy.onnx", len(WEIGHTS), digest, url)
        monkeypatch.delenv("LIMEN_OFFLINE")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with patch.dict(NETWORKS, toy=toy, clear=True):
            yield server
        server.shutdown()


def test_a_download_is_announced_checked_and_made_once(store, folder, run_cli):
    assert "toy: missing" in run_cli("models", "list").output
    assert not store.requests
    result = run_cli("models", "get")
    assert result.exit_code == 0
    assert result.output.startswith("Note: Downloading the toy network")
    assert [file.read_bytes() for file in folder.iterdir()] == [WEIGHTS]
    assert "Downloading" not in run_cli("models", "get", "toy").output
    assert "toy: ready" in run_cli("models", "list").output
    assert [path for path, _ in store.requests] == ["/toy.onnx", "/moved"]
    usual = {"Host", "Accept", "Accept-Encoding", "Connection", "User-Agent"}
    assert all(set(headers) <= usual for _, headers in store.requests)


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [("wrong", "wrong SHA-256"), ("long", "wrong SHA-256"), ("cut", "broken"), ("gone", "404")],
)
def test_a_bad_download_leaves_nothing(store, folder, run_cli, behaviour, cause):
    store.behaviour = behaviour
    result = run_cli("models", "get", "toy")
    assert result.exit_code == 2
    assert cause in result.output
    assert "limen models add toy.onnx" in result.output
    assert not list(folder.glob("*"))


def test_two_downloads_at_once_leave_one_good_file(store, folder):
    store.behaviour = "together"
    with ThreadPoolExecutor(2) as pool:
        seen = list(pool.map(lambda name: model_path(name).read_bytes(), ["toy", "toy"]))
    assert seen == [WEIGHTS, WEIGHTS]
    assert not store.both.broken
    assert [file.name for file in folder.iterdir()] == ["toy.onnx"]


def test_a_damaged_file_is_never_used(store, folder):
    model_path("toy").write_bytes(WEIGHTS[::-1])
    assert not has_model("toy")
    assert model_path("toy").read_bytes() == WEIGHTS


def test_offline_nothing_is_requested(store, monkeypatch):
    monkeypatch.setenv("LIMEN_OFFLINE", "1")
    with pytest.raises(InputError, match=r"(?s)LIMEN_OFFLINE.*limen models add toy\.onnx"):
        model_path("toy")
    assert not store.requests


def pack(path, content):
    if path.suffix in (".zip", ".whl"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("other", content[::-1])
            archive.writestr("../deep/any name", content)
    elif ".tar" in path.suffixes:
        with tarfile.open(path, "w:" + "".join(path.suffixes[1:]).strip(".")) as archive:
            entry = tarfile.TarInfo("../deep/any name")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    else:
        path.write_bytes(content)


@pytest.mark.parametrize("whole_folder", [False, True])
@pytest.mark.parametrize("name", ["net (1).bin", "a.zip", "a.whl", "a.tar", "a.tar.gz", "a.tar.xz"])
def test_add_finds_a_network_by_its_hash(store, folder, tmp_path, name, whole_folder):
    (brought := tmp_path / "brought" / "below").mkdir(parents=True)
    (brought / "empty").touch()
    pack(brought / name, WEIGHTS)
    result = workflows.add_models(brought.parent if whole_folder else brought / name)
    assert result.files == {"toy": folder / "toy.onnx"}
    assert [file.read_bytes() for file in folder.iterdir()] == [WEIGHTS]
    assert not result.left_out
    assert not store.requests


@pytest.mark.parametrize("name", ["toy.onnx", "a.whl", "a.tar.gz"])
def test_add_refuses_a_cut_file(store, folder, tmp_path, run_cli, name):
    pack(file := tmp_path / name, WEIGHTS)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    result = run_cli("models", "add", file)
    assert result.exit_code == 2
    assert name in result.output
    assert not folder.exists()


def test_mistakes_are_named(store, folder, run_cli):
    assert "Choose from: toy" in run_cli("models", "get", "toy", "other").output
    assert "no such file" in run_cli("models", "add", folder / "absent").output
    assert not store.requests
    folder.touch()
    assert "set LIMEN_MODELS" in run_cli("models", "get").output


def test_the_real_files_are_the_known_ones(networks):
    assert workflows.list_models().files.keys() == NETWORKS.keys()
    assert all(model_path(name).stat().st_size == each.size for name, each in NETWORKS.items())
    assert models_folder() == networks


def test_the_networks_of_old_files_are_got_only_by_name(networks):
    assert list(workflows.get_models().files) == ["yunet", "face-landmarker"]
    assert list(workflows.get_models("iris").files) == ["iris"]


def test_an_empty_folder_holds_no_networks(no_networks):
    assert not workflows.list_models().files
    with pytest.raises(InputError, match="LIMEN_OFFLINE"):
        model_path("yunet")
