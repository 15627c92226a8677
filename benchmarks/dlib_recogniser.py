"""dlib's pretrained face recogniser, for `--recogniser benchmarks/dlib_recogniser.py:embed`.

It needs `pip install dlib-bin face-recognition-models`.
"""

from importlib.util import find_spec
from pathlib import Path

import dlib
import numpy as np

_MODELS = Path(find_spec("face_recognition_models").origin).with_name("models")
_LANDMARKS = dlib.shape_predictor(str(_MODELS / "shape_predictor_5_face_landmarks.dat"))
_NETWORK = dlib.face_recognition_model_v1(
    str(_MODELS / "dlib_face_recognition_resnet_model_v1.dat")
)


def embed(faces):
    """Take (n, 128, 128, 3) uint8 RGB faces, and return (n, 128) embeddings."""
    box = dlib.rectangle(6, 12, 122, 128)
    chips = [dlib.get_face_chip(face, _LANDMARKS(face, box)) for face in faces]
    return np.array(_NETWORK.compute_face_descriptor(chips))
