"""Finding a pretrained network: on the Hugging Face hub by name, or in a folder."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from limen.errors import InputError, import_extra
from limen.io import read_text, sha256_file

_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(@[\w./-]+)?")
# A mistyped path to a file of one of these kinds is not a name to ask the hub for.
_FILE_SUFFIXES = (".limen", ".onnx", ".csv", ".tsv", ".xlsx", ".py", ".npy", ".npz", ".pt", ".pth")
_PINNED_SUFFIXES = (".json", ".safetensors", ".bin", ".pth")


@dataclass(frozen=True)
class NetworkSource:
    """Where a network is. `revision` is the hub's commit, or a hash of the folder's files."""

    name: str
    revision: str
    is_folder: bool
    is_timm: bool
    reads_text: bool


def names_a_network(text: object) -> bool:
    """Say whether `text` is a network's folder, or has the form OWNER/NAME[@REVISION]."""
    path = Path(str(text))
    if path.exists():
        return (path / "config.json").is_file()
    return bool(_NAME.fullmatch(path.as_posix())) and path.suffix.lower() not in _FILE_SUFFIXES


def matches_text(model: str | Path) -> bool:
    """Say whether a pretrained network is one of images and text, as CLIP and SigLIP are."""
    return locate_network(model, None).reads_text


def locate_network(model: str | Path, revision: str | None) -> NetworkSource:
    """Return the network's place and exact revision. Only its `config.json` is downloaded."""
    folder = Path(model)
    if folder.is_dir() or folder.is_absolute():
        if not (folder / "config.json").is_file():
            raise InputError(f"{model}: this is not a network's folder, with a config.json.")
        files = sorted(path for path in folder.iterdir() if path.suffix in _PINNED_SUFFIXES)
        stamps = tuple((path.name, path.stat().st_mtime_ns, path.stat().st_size) for path in files)
        source = _in_folder(folder.resolve(), stamps)
        if revision not in (None, source.revision):
            raise InputError(
                f"{model}: this is not the network that the model was trained with "
                "(its files' SHA-256 differs)."
            )
        return source
    if not _NAME.fullmatch(folder.as_posix()):
        raise InputError(
            f"'{model}' is neither a folder nor a network's name, such as facebook/dinov2-small."
        )
    name, _, asked = folder.as_posix().partition("@")
    return _on_hub(name, revision or asked or None)


@lru_cache(maxsize=8)
def _in_folder(folder: Path, stamps: tuple[Any, ...]) -> NetworkSource:
    digests = [(name, sha256_file(folder / name)) for name, *_ in stamps]
    revision = hashlib.sha256(json.dumps(digests).encode()).hexdigest()
    return NetworkSource(str(folder), revision, True, *_kind(folder / "config.json"))


@lru_cache(maxsize=8)
def _on_hub(name: str, revision: str | None) -> NetworkSource:
    hub = import_extra("huggingface_hub", "networks")
    try:
        if not isinstance(hub.try_to_load_from_cache(name, "config.json", revision=revision), str):
            # This fails at once, where a download would try for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(name, "config.json", revision=revision))
        config = Path(hub.hf_hub_download(name, "config.json", revision=revision))
    except Exception as error:  # Its errors and its HTTP client's share no other base.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, hub.errors.HFValidationError):
            at = f" at revision '{revision}'" if revision else ""
            raise InputError(
                f"The Hugging Face hub offers no network named '{name}'{at}. Check the spelling. "
                "For a private or gated one, log in first with: hf auth login"
            ) from error
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"The network '{name}' is not on this machine, and the Hugging Face hub cannot be "
            f"reached ({cause}). Connect once to download it, or give a folder that holds it."
        ) from error
    return NetworkSource(name, config.parent.name, False, *_kind(config))


def _kind(config: Path) -> tuple[bool, bool]:
    """Say whether a network is timm's, and whether it matches images to text."""
    try:
        keys = json.loads(read_text(config))
        is_classifier = "ForImageClassification" in str(keys)
        return "architecture" in keys, "text_config" in keys and not is_classifier
    except (json.JSONDecodeError, TypeError) as error:
        raise InputError(f"{config}: this is not a network's configuration ({error}).") from error
