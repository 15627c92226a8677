"""Opening a pretrained network, and its preprocessing, with the library that it was made for."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from limen.errors import InputError, import_extra
from limen.features._hub import NetworkSource

# Images a call. It bounds the memory for activations.
RUN_SIZE = 16
_IMAGENET_CLASSES = 1000


@dataclass(frozen=True)
class Opened:
    """A network that is ready to run.

    `prepare` turns an RGB picture into its input, and `forward` a batch of those into features or
    class scores. `classes` holds every spelling of each class, and is empty for features.
    `scale` says what makes probabilities of those scores: "softmax", "sigmoid" or "none".
    """

    prepare: Callable[[Image.Image], NDArray[np.float32]]
    forward: Callable[[Any], Any]
    classes: list[tuple[str, ...]]
    scale: str = "softmax"

    def run(self, batch: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return one row for each prepared image."""
        torch = import_extra("torch", "networks")
        with torch.inference_mode():
            parts = [
                self.forward(part.to(device())).flatten(1).cpu()
                for part in torch.from_numpy(batch).split(RUN_SIZE)
            ]
            return torch.cat(parts).numpy()


def device() -> Any:
    """Return the GPU that PyTorch can use, or else the CPU."""
    torch = import_extra("torch", "networks")
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@lru_cache(maxsize=2)
def open_network(source: NetworkSource, size: int | None, output: str | tuple[str, ...]) -> Opened:
    """Open a network once in each process.

    `output` is "features", "first token", "classes" if it has any, or the texts to match.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # The libraries' notices to their callers.
            if source.is_timm:
                opened = _from_timm(source, size, output == "classes")
            else:
                opened = _from_transformers(source, size, output)
            wide, tall = (opened.prepare(Image.new("RGB", sides)) for sides in ((9, 6), (6, 9)))
            if wide.shape != tall.shape:
                raise ValueError("its preprocessing does not give all images one size")
            opened.run(wide[None])
    except InputError:
        raise
    except Exception as error:  # The libraries' errors have no other base in common.
        cause = str(error).strip().partition("\n")[0]
        at = f" at size {size}" if size else ""
        raise InputError(f"'{source.name}' cannot be run on images{at}: {cause}") from error
    return opened


def _from_timm(source: NetworkSource, size: int | None, classify: bool) -> Opened:
    timm = import_extra("timm", "networks")
    place = f"hf-hub:{source.name}@{source.revision}"
    place = f"local-dir:{source.name}" if source.is_folder else place
    model = timm.create_model(place, pretrained=True)
    if size is not None and model.pretrained_cfg.get("fixed_input_size"):
        model = timm.create_model(place, pretrained=True, img_size=size)
    model = model.eval().to(device())

    def features(pixels: Any) -> Any:
        return model.forward_head(model.forward_features(pixels), pre_logits=True)

    classes = timm_classes(model) if classify else []
    scale = "sigmoid" if len(classes) == 1 else "softmax"
    return Opened(timm_preprocessing(model, size), model if classes else features, classes, scale)


def timm_preprocessing(
    model: Any, size: int | None
) -> Callable[[Image.Image], NDArray[np.float32]]:
    """Return a timm network's own preprocessing, perhaps for another size."""
    timm = import_extra("timm", "networks")
    config = timm.data.resolve_model_data_config(model)
    if size is not None:
        config["input_size"] = (config["input_size"][0], size, size)
    transform = timm.data.create_transform(**config)
    return lambda image: transform(image).numpy()


def timm_classes(model: Any) -> list[tuple[str, ...]]:
    """Return every spelling of each of a timm network's classes, its number first."""
    numbers = range(model.num_classes)
    if names := model.pretrained_cfg.get("label_names"):
        return [_spellings(number, str(names[number])) for number in numbers]
    if subset := import_extra("timm", "networks").data.infer_imagenet_subset(model):
        return _imagenet_classes(subset)
    return [(str(number),) for number in numbers]


def _imagenet_classes(subset: str) -> list[tuple[str, ...]]:
    info = import_extra("timm", "networks").data.ImageNetInfo(subset)
    return [
        (*_spellings(number, info.index_to_description(number)), synset)
        for number, synset in enumerate(info.label_names())
    ]


def _transformers_classes(config: Any) -> list[tuple[str, ...]]:
    """Return every spelling of each class. ImageNet's are recognised, and get their WordNet ids."""
    classes = [_spellings(*item) for item in sorted(config.id2label.items())]
    if len(classes) == _IMAGENET_CLASSES:
        paired = list(zip(classes, _imagenet_classes("imagenet-1k"), strict=True))
        if np.mean([own[2] == known[2] for own, known in paired]) > 0.9:
            return [(*own, known[-1]) for own, known in paired]
    return classes


def _scale_of(config: Any) -> str:
    """Return what the library's own pipeline does with this classifier's scores."""
    if config.problem_type == "regression":
        return "none"
    is_apart = config.problem_type == "multi_label_classification" or config.num_labels == 1
    return "sigmoid" if is_apart else "softmax"


def _spellings(number: int, description: str) -> tuple[str, ...]:
    return (str(number), description, *(part.strip() for part in description.split(",")))


def _from_transformers(
    source: NetworkSource, size: int | None, output: str | tuple[str, ...]
) -> Opened:
    library = import_extra("transformers", "networks")
    where = {"revision": None if source.is_folder else source.revision, "trust_remote_code": False}
    with _quiet(library):
        config = library.AutoConfig.from_pretrained(source.name, **where)
        # Pillow's resizing, unlike torchvision's, is the same whatever else is installed.
        processor = library.AutoImageProcessor.from_pretrained(source.name, backend="pil", **where)
        has_classes = "ForImageClassification" in "".join(config.architectures or ())
        classify = output == "classes" and has_classes
        if hasattr(config, "mask_ratio"):  # A masked autoencoder would see a random few patches.
            config.mask_ratio = 0.0
        kind = library.AutoModelForImageClassification if classify else library.AutoModel
        model, loading = kind.from_pretrained(
            source.name, config=config, dtype="float32", output_loading_info=True, **where
        )
    # A classifier's weights often lack the pooling layer, which the library then fills at random.
    missing = [key for key in loading["missing_keys"] if "num_batches_tracked" not in key]
    if untrained := [key for key in missing if not key.startswith("pooler.")]:
        raise ValueError(f"its files have no weights for {min(untrained)}")
    model = model.eval().to(device())
    if isinstance(output, str) and not classify:
        model = getattr(model, "vision_model", model)
    sizes, options = {} if size is None else _resized(processor, size), {}
    if size and "interpolate_pos_encoding" in inspect.signature(model.forward).parameters:
        options["interpolate_pos_encoding"] = True

    def prepare(image: Image.Image) -> NDArray[np.float32]:
        return np.asarray(processor(image, **sizes)["pixel_values"][0], np.float32)

    if isinstance(output, tuple):
        with _quiet(library):
            tokeniser = library.AutoTokenizer.from_pretrained(source.name, **where)
        return Opened(prepare, _text_matching(model, tokeniser, output, options), [])
    has_class_token = any("cls_token" in name for name, _ in model.named_parameters())

    def forward(pixels: Any) -> Any:
        given = model(pixel_values=pixels, **options)
        if classify:
            return given.logits
        if not missing and given.get("pooler_output") is not None:
            return given.pooler_output
        states = given.last_hidden_state
        if states.ndim == 4:
            return states.mean((2, 3))
        return states[:, 0] if has_class_token or output == "first token" else states.mean(1)

    if classify:
        return Opened(prepare, forward, _transformers_classes(config), _scale_of(config))
    return Opened(prepare, forward, [])


def _text_matching(
    model: Any, tokeniser: Any, texts: tuple[str, ...], options: dict[str, Any]
) -> Callable[[Any], Any]:
    """Return a function from images to their logit for each text. The texts are read only once."""
    torch = import_extra("torch", "networks")
    padding: dict[str, Any] = {"padding": True}
    if "siglip" in model.config.model_type:  # It was trained on texts of this one length.
        padding = {"padding": "max_length", "max_length": 64}
    tokens = tokeniser(list(texts), truncation=True, return_tensors="pt", **padding).to(device())
    unit = torch.nn.functional.normalize
    with torch.inference_mode():
        words = unit(model.get_text_features(**tokens).pooler_output)

    def forward(pixels: Any) -> Any:
        seen = unit(model.get_image_features(pixel_values=pixels, **options).pooler_output)
        return seen @ words.T * model.logit_scale.exp() + getattr(model, "logit_bias", 0)

    return forward


def _resized(processor: Any, size: int) -> dict[str, dict[str, int]]:
    """Return the processor's sizes for an input of side `size`, which crop the same share."""
    steps = ["size", "crop_size"] if getattr(processor, "do_center_crop", False) else ["size"]
    sizes = {step: dict(getattr(processor, step)) for step in steps}
    scale = size / min(filter(None, sizes[steps[-1]].values()))
    return {
        step: {name: round(side * scale) for name, side in sides.items() if side}
        for step, sides in sizes.items()
    }


@contextmanager
def _quiet(library: Any) -> Iterator[None]:
    """Hold back the library's table of unused weights, and its bar for reading them."""
    logging = library.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
