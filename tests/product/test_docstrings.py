"""Every public name says what it takes and returns, and its examples run."""

import doctest
import importlib
import inspect
import pkgutil
import re

import pytest

import limen


def public_names():
    for package in pkgutil.iter_modules(limen.__path__, "limen."):
        if "._" not in package.name:
            module = importlib.import_module(package.name)
            for name in sorted(module.__all__):
                yield f"{package.name}.{name}", getattr(module, name)


NAMES = {
    name: value
    for name, value in public_names()
    if callable(value) and not (inspect.isclass(value) and issubclass(value, Exception))
}
MAIN = {
    *("limen.workflows.protect", "limen.workflows.annotate", "limen.workflows.train"),
    *("limen.audit.audit_images", "limen.filters.load_filter", "limen.classify.load_model"),
    *("limen.learn.HumanWeightedSVC", "limen.detect.FaceDetector", "limen.trials.read_trials"),
}
WITH_EXAMPLES = {name for name, value in NAMES.items() if ">>>" in (value.__doc__ or "")}


def undocumented(value):
    text, signature = inspect.cleandoc(value.__doc__ or ""), inspect.signature(value)
    section = "".join(re.split(r"^(?:Parameters|Attributes)\n-+\n", text, flags=re.M)[1:])
    listed = re.findall(r"\w+", " ".join(re.findall(r"^[*\w][*\w, ]*", section, re.M)))
    missing = [name for name in signature.parameters if name not in listed and name[0] != "_"]
    returns = not inspect.isclass(value) and signature.return_annotation not in (None, "None")
    return missing + ["Returns"] * (returns and not re.search(r"^(Returns|Yields)\n-", text, re.M))


def test_every_parameter_and_result_is_described():
    assert {name: gaps for name, value in NAMES.items() if (gaps := undocumented(value))} == {}


def test_the_main_names_have_an_example():
    assert set() == MAIN - WITH_EXAMPLES


@pytest.mark.parametrize("name", sorted(WITH_EXAMPLES))
@pytest.mark.usefixtures("beside_demo")
def test_examples_run(name):
    value = NAMES[name]
    if "import torch" in value.__doc__:
        pytest.importorskip("torch")
    example = doctest.DocTestParser().get_doctest(
        value.__doc__, {value.__name__: value}, name, None, 0
    )
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(example).failed == 0
