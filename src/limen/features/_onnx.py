"""Embeddings from a pretrained network in an ONNX file."""

import hashlib
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from limen.errors import InputError, import_extra
from limen.features._base import ImageFeatures
from limen.io import sha256_file

# Images a call, where the network leaves that open. It bounds the memory for activations.
RUN_SIZE = 16
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# How a tensor names the file that holds it: the key "location", and then the name's length.
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x7f])")
INPUT_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
}


class OnnxEmbedding(ImageFeatures):
    """One output of the network in the ONNX file `path`, scaled to length 1.

    The network takes one batch of images with 1 or 3 channels, first or last. A map of features,
    with its channels first or last, is averaged over positions, and an output of shape
    (n, tokens, channels) over tokens. Needs the `onnx` extra.

    Parameters
    ----------
    path : str or Path
        The ONNX file.
    size : int
        The side that images are resized to, unless the network fixes it.
    mean, std : tuple of one or three floats
        Pixels are scaled to 0–1, less `mean`, over `std`. The defaults are ImageNet's.
    output : str, optional
        The output's name. By default the first.
    sha256 : str, optional
        If given, any other network is refused. It covers weights that lie in further files.
    jobs : int
        Worker processes; -1 for every core. Affects only speed.
    cache : str or Path, optional
        A folder in which each image's vector is kept for the next call. Affects only speed.
    """

    name = "onnx"
    _cache_version = 2  # Earlier entries may have been averaged over the wrong axes.

    def __init__(
        self,
        path: str | Path,
        *,
        size: int = 224,
        mean: tuple[float, ...] = IMAGENET_MEAN,
        std: tuple[float, ...] = IMAGENET_STD,
        output: str | None = None,
        sha256: str | None = None,
        jobs: int = 1,
        cache: str | Path | None = None,
    ) -> None:
        self.path = path
        self.size = size
        self.mean = mean
        self.std = std
        self.output = output
        self.sha256 = sha256
        self.jobs = jobs
        self.cache = cache

    def _network(self) -> "_Network":
        path = Path(self.path).resolve()
        if not path.is_file():
            raise InputError(f"{self.path}: there is no such ONNX file.")
        files = (path, *_weight_files(path, _stamp(path)))
        return _open_network(files, tuple(map(_stamp, files)))

    def _input_shape(self) -> tuple[int, ...]:
        network = self._network()
        height, width = network.height or self.size, network.width or self.size
        return (height, width, 3) if network.channels == 3 else (height, width)

    def _settings(self) -> dict[str, Any]:
        path = str(Path(self.path).resolve())
        return super()._settings() | {"path": path, "sha256": self._network().sha256}

    def _check_settings(self) -> None:
        super()._check_settings()
        network = self._network()
        if self.sha256 not in (None, network.sha256, network.graph_sha256):
            raise InputError(
                f"{self.path}: this is not the network that the model was trained with "
                "(its SHA-256 differs)."
            )
        if self.output not in (None, *network.outputs):
            raise InputError(
                f"{self.path}: there is no output {self.output!r}. "
                f"The outputs are: {', '.join(network.outputs)}."
            )
        if {np.size(self.mean), np.size(self.std)} - {1, 3} or np.min(self.std) <= 0:
            raise InputError("The mean and std need one or three numbers each, and std above 0.")

    def _describe(self, batch: NDArray[Any]) -> NDArray[np.float32]:
        vectors = self._outputs(batch)
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def _outputs(self, batch: NDArray[Any]) -> NDArray[np.float32]:
        network = self._network()
        mean, std = np.asarray(self.mean, np.float32), np.asarray(self.std, np.float32)
        if network.channels == 1:
            batch, mean, std = batch[..., None], mean.mean(), std.mean()
        output = self.output or network.outputs[0]
        step = network.images_a_call(batch.shape[1:], output)
        parts = []
        for start in range(0, len(batch), step):
            pixels = (batch[start : start + step] / np.float32(255) - mean) / std
            parts.append(network.pooled(pixels, output))
        vectors = np.concatenate(parts)
        if not np.isfinite(vectors).all():
            raise InputError(f"{self.path}: the network returned NaN or infinite values.")
        return vectors


class OnnxClassifier(OnnxEmbedding):
    """An ONNX network's probability for each class, or its lone score as it stands."""

    name = "onnx-classes"

    def _describe(self, batch: NDArray[Any]) -> NDArray[np.float32]:
        scores = self._outputs(batch)
        are_shares = scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=0.01)
        return scores if are_shares or scores.shape[1] == 1 else softmax(scores, axis=1)


class _Network:
    """An ONNX Runtime session, and the layout of its input. Open dimensions are None."""

    def __init__(self, path: Path, *weights: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It would report the network's name and use.
        runtime = import_extra("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # Workers supply the parallelism.
        options.log_severity_level = 4
        try:
            self.session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no other base in common.
            raise InputError(f"{path}: this cannot be read as an ONNX model: {error}") from error
        self.path = path
        # Models that Limen 0.1 saved are pinned to the graph's file alone.
        self.sha256 = self.graph_sha256 = sha256_file(path)
        if weights:
            digests = "".join([self.graph_sha256, *map(sha256_file, weights)])
            self.sha256 = hashlib.sha256(digests.encode()).hexdigest()
        self.outputs = [output.name for output in self.session.get_outputs()]
        inputs = self.session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in INPUT_TYPES:
            found = "; ".join(f"{each.name} {each.type} {each.shape}" for each in inputs)
            raise InputError(
                f"{path}: the network must take one floating-point batch of images, "
                f"but it takes: {found}."
            )
        self.input = inputs[0]
        self.batch, *sides = (side if isinstance(side, int) else None for side in inputs[0].shape)
        self.channels_last = sides[0] not in (1, 3) and sides[2] in (1, 3)
        self.height, self.width = sides[:2] if self.channels_last else sides[1:]
        self.channels = sides[2 if self.channels_last else 0] or 3
        self._has_batch_axis: dict[str, bool] = {}

    def images_a_call(self, shape: tuple[int, ...], output: str) -> int:
        """Try the network once. An output with no axis for the images needs one image a call."""
        if output not in self._has_batch_axis:
            found = self._run(np.zeros((1, *shape), np.float32), output).shape
            has_batch_axis = found[:1] == (self.batch or 1,)
            if not has_batch_axis and (self.batch or 1) > 1:
                raise InputError(
                    f"{self.path}: the output '{output}' has shape {found}, "
                    f"which is not one row for each of the {self.batch} images that it takes."
                )
            self._has_batch_axis[output] = has_batch_axis
        return (self.batch or RUN_SIZE) if self._has_batch_axis[output] else 1

    def pooled(self, pixels: NDArray[np.float32], output: str) -> NDArray[np.float32]:
        """Return one row for each of `pixels`, which has shape (n, height, width, channels)."""
        values = self._run(pixels, output)
        values = values[: len(pixels)] if self._has_batch_axis[output] else values[None]
        if len(values) != len(pixels) or values.ndim > 4:
            raise InputError(
                f"{self.path}: for {len(pixels)} images, the output '{output}' has shape "
                f"{values.shape}. It must hold a vector, tokens or a map for each."
            )
        if values.ndim == 4:
            # The positions are the two axes whose proportions are more like the image's.
            first, last = np.abs(
                np.diff(np.log(values.shape[1:])) - np.diff(np.log(pixels.shape[1:3]))
            )
            channels_last = self.channels_last if np.isclose(first, last) else first < last
            return values.mean(axis=(1, 2) if channels_last else (2, 3))
        return values.mean(axis=1) if values.ndim == 3 else values.reshape(len(pixels), -1)

    def _run(self, pixels: NDArray[np.float32], output: str) -> NDArray[np.float32]:
        pixels = np.resize(pixels, (self.batch or len(pixels), *pixels.shape[1:]))
        if not self.channels_last:
            pixels = pixels.transpose(0, 3, 1, 2)
        feed = {self.input.name: np.ascontiguousarray(pixels, INPUT_TYPES[self.input.type])}
        try:
            return np.asarray(self.session.run([output], feed)[0], np.float32)
        except Exception as error:
            raise InputError(
                f"{self.path}: the network failed on input of shape {pixels.shape}: {error}"
            ) from error


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.is_file() else None


@lru_cache(maxsize=2)
def _weight_files(path: Path, stamp: object) -> list[Path]:
    """Return the other files in which an ONNX file says that its weights lie."""
    content, names = path.read_bytes(), set()
    for found in _LOCATION.finditer(content):
        length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(found[1]))
        names.add(content[found.end() : found.end() + length].decode(errors="replace"))
    return [path.parent / name for name in sorted(names) if "\0" not in name]


@lru_cache(maxsize=2)
def _open_network(files: tuple[Path, ...], stamps: object) -> _Network:
    """Open a network once in each process, and again if one of its files changes."""
    return _Network(*files)
