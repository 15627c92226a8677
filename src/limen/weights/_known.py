"""The pretrained networks that Limen knows, and where their makers publish them."""

from dataclasses import dataclass

from limen.errors import InputError


@dataclass(frozen=True)
class Network:
    """A published file of weights.

    Parameters
    ----------
    name : str
        What commands and saved files call it.
    purpose, licence : str
        What it does, and the terms on which its maker publishes it.
    file : str
        Its name in the models folder.
    size : int
        Its length in bytes.
    sha256 : str
        Its hash, by which it is recognised.
    url : str
        Where its maker serves it.
    wheel : str or None
        A package by the same maker that holds the very same file.
    stored_only : bool
        Whether only filters and models from Limen 0.1 need it.
    """

    name: str
    purpose: str
    licence: str
    file: str
    size: int
    sha256: str
    url: str
    wheel: str | None = None
    stored_only: bool = False


# The store replaces files under their old names; a generation names one version for good.
_MEDIAPIPE = "https://storage.googleapis.com/mediapipe-assets/"
_MEDIAPIPE_WHEEL = "mediapipe==0.10.21"

NETWORKS = {
    network.name: network
    for network in (
        Network(
            "yunet",
            "Finds faces and five landmarks",
            "MIT",
            "face_detection_yunet_2023mar.onnx",
            232_589,
            "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
            "https://huggingface.co/opencv/face_detection_yunet/resolve/main/"
            "face_detection_yunet_2023mar.onnx",
        ),
        Network(
            "face-landmarker",
            "Reads 478 points of a face, and 52 facial actions",
            "Apache-2.0",
            "face_landmarker.task",
            3_758_596,
            "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff",
            "https://storage.googleapis.com/mediapipe-models/face_landmarker/face_landmarker/"
            "float16/1/face_landmarker.task",
        ),
        Network(
            "face-mesh",
            "Reads 468 points of a face, for filters and models from Limen 0.1",
            "Apache-2.0",
            "face_landmark.tflite",
            1_242_398,
            "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
            _MEDIAPIPE + "tasks/testdata/vision/face_landmark.tflite?generation=1782184659286057",
            _MEDIAPIPE_WHEEL,
            stored_only=True,
        ),
        Network(
            "iris",
            "Reads the eyelids and the iris, for filters and models from Limen 0.1",
            "Apache-2.0",
            "iris_landmark.tflite",
            2_640_568,
            "d1744d2a09c25f501d39eba4faff47e53ecca8852c5ce19bce8eeac39357521f",
            _MEDIAPIPE + "modules/iris_landmark/iris_landmark.tflite?generation=1782183567532581",
            _MEDIAPIPE_WHEEL,
            stored_only=True,
        ),
    )
}


def network_named(name: str) -> Network:
    """Return the known network of that name."""
    if name not in NETWORKS:
        raise InputError(f"No network named '{name}'. Choose from: {', '.join(NETWORKS)}.")
    return NETWORKS[name]


def hash_of(name: str | None) -> str | None:
    """Return what a saved file records beside this name: None unless it is a known network's."""
    return NETWORKS[name].sha256 if name in NETWORKS else None


def check_hash(name: str | None, recorded: str | None, source: object) -> None:
    """Refuse `source`, a saved file, if it was made with other weights than this name's today."""
    if recorded is not None and recorded != hash_of(str(name)):
        raise InputError(
            f"{source}: made with another version of the {name} network (SHA-256 {recorded}) than "
            "this Limen knows. Use the Limen that made it."
        )
