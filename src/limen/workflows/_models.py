"""`limen models`: list, get and add pretrained networks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from limen.io import PathLike
from limen.weights import (
    NETWORKS,
    Network,
    add_known_files,
    has_model,
    model_path,
    models_folder,
    network_named,
)


@dataclass(frozen=True)
class ModelsResult:
    """The networks that a command dealt with.

    Parameters
    ----------
    folder : Path
        The models folder: `LIMEN_MODELS`, or else one in the user's cache.
    networks : tuple of Network
        Each has a `name`, `purpose`, `licence`, `file`, `size`, `sha256` and `url`.
    files : mapping of str to Path
        The file of each of them that is in the folder, by name.
    left_out : mapping of str to str
        The cause for each file that could not be read.
    """

    folder: Path
    networks: tuple[Network, ...]
    files: Mapping[str, Path]
    left_out: Mapping[str, str] = field(default_factory=dict)


def list_models() -> ModelsResult:
    """List the pretrained networks that Limen knows. Nothing is downloaded.

    Returns
    -------
    ModelsResult
        Every known network, and the `files` of those that are in the models folder.

    Examples
    --------
    >>> [network.name for network in list_models().networks]
    ['yunet', 'face-landmarker', 'face-mesh', 'iris']
    """
    return _result(NETWORKS.values(), {})


def get_models(names: Iterable[str] | str = ()) -> ModelsResult:
    """Download networks from their makers, unless they are in the models folder already.

    Parameters
    ----------
    names : str or iterable of str
        Names from `list_models`; by default all but those that only files of Limen 0.1 need.

    Returns
    -------
    ModelsResult
        Those networks and their `files`, whose hashes have been checked.
    """
    asked = [names] if isinstance(names, str) else list(names)
    asked = asked or [name for name, network in NETWORKS.items() if not network.stored_only]
    networks = [network_named(name) for name in dict.fromkeys(asked)]
    for network in networks:
        model_path(network.name)
    return _result(networks, {})


def add_models(path: PathLike) -> ModelsResult:
    """Copy known networks into the models folder, for a machine that is kept offline.

    Parameters
    ----------
    path : path
        A network's file, a ZIP, wheel or tar archive, or a folder of any of these. Networks are
        recognised by their hashes, and everything else is passed over.

    Returns
    -------
    ModelsResult
        The networks that were found there, and their `files` in the models folder.
    """
    return _result(*add_known_files(Path(path)))


def _result(networks: Iterable[Network], left_out: Mapping[str, str]) -> ModelsResult:
    folder, listed = models_folder(), tuple(networks)
    files = {each.name: folder / each.file for each in listed if has_model(each.name)}
    return ModelsResult(folder, listed, files, left_out)
