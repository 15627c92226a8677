"""Embeddings from a pretrained network in an ONNX file."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limen.errors import InputError, import_extra
from limen.features._base import ImageFeatures
from limen.io import sha256_file

# Images a call, where the network leaves that open. It bounds the memory for activations.
RUN_SIZE = 16
INPUT_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
}


class OnnxEmbedding(ImageFeatures):
    """One output of the network in the ONNX file `path`, scaled to length 1.

    The network takes one batch of images with 1 or 3 channels, first or last. Where it fixes
    their size, that size is used, and `size` otherwise. Pixels are scaled to 0–1, less `mean`,
    over `std`; the defaults are ImageNet's. `output` names the output, by default the first.
    An output of shape (n, channels, height, width) is averaged over positions, and one of shape
    (n, tokens, channels) over tokens. If `sha256` is given, any other file is refused.
    """

    name = "onnx"

    def __init__(
        self,
        path: str | Path,
        *,
        size: int = 224,
        mean: tuple[float, ...] = (0.485, 0.456, 0.406),
        std: tuple[float, ...] = (0.229, 0.224, 0.225),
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
        status = path.stat()
        return _open_network(path, status.st_mtime_ns, status.st_size)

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
        if self.sha256 not in (None, network.sha256):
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
        network = self._network()
        mean, std = np.asarray(self.mean, np.float32), np.asarray(self.std, np.float32)
        if network.channels == 1:
            batch, mean, std = batch[..., None], mean.mean(), std.mean()
        step = network.batch or RUN_SIZE
        parts = []
        for start in range(0, len(batch), step):
            pixels = (batch[start : start + step] / np.float32(255) - mean) / std
            values = network.run(pixels, self.output or network.outputs[0])
            if values.ndim in (3, 4):
                values = values.mean(axis=1 if values.ndim == 3 else (2, 3))
            parts.append(values.reshape(len(pixels), -1))
        vectors = np.concatenate(parts)
        if not np.isfinite(vectors).all():
            raise InputError(f"{self.path}: the network returned NaN or infinite values.")
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


class _Network:
    """An ONNX Runtime session, and the layout of its input. Open dimensions are None."""

    def __init__(self, path: Path) -> None:
        runtime = import_extra("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # Workers supply the parallelism.
        options.log_severity_level = 4
        try:
            self.session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no other base in common.
            raise InputError(f"{path}: this cannot be read as an ONNX model: {error}") from error
        self.path = path
        self.sha256 = sha256_file(path)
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

    def run(self, pixels: NDArray[np.float32], output: str) -> NDArray[np.float32]:
        """Return one output for `pixels`, which has shape (n, height, width, channels)."""
        count = len(pixels)
        pixels = np.resize(pixels, (self.batch or count, *pixels.shape[1:]))
        if not self.channels_last:
            pixels = pixels.transpose(0, 3, 1, 2)
        feed = {self.input.name: np.ascontiguousarray(pixels, INPUT_TYPES[self.input.type])}
        try:
            return np.asarray(self.session.run([output], feed)[0][:count], np.float32)
        except Exception as error:
            raise InputError(
                f"{self.path}: the network failed on input of shape {pixels.shape}: {error}"
            ) from error


@lru_cache(maxsize=2)
def _open_network(path: Path, modified_ns: int, length: int) -> _Network:
    """Open a network once in each process, and again if its file changes."""
    return _Network(path)
