"""The names, arguments, flags and routes that programs may rely on.

A line of `surface.txt` that has been released must stay true. To add the lines of new things:
python tests/product/test_surface.py > tests/product/surface.txt
"""

import dataclasses
import importlib
import inspect
import pkgutil
import re
import shlex
from pathlib import Path

import typer

import limen
from limen.cli._app import app


def flags(command, path="limen"):
    spelt = [p.opts + p.secondary_opts for p in command.params if p.param_type_name == "option"]
    places = [p.name.upper() for p in command.params if p.param_type_name == "argument"]
    yield " ".join([path, *places, *sorted(flag for each in spelt for flag in each)])
    for name, below in sorted(getattr(command, "commands", {}).items()):
        yield from flags(below, f"{path} {name}")


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    plain = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else "")
        for p in parameters
        if p.name != "self"
    ]
    return str(inspect.Signature(plain)).replace("=''", "=")


def describe(name, value):
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return [name]
    lines = [name + arguments(value)]
    for member, method in inspect.getmembers(value) if inspect.isclass(value) else ():
        owner = getattr(getattr(method, "fget", method), "__module__", None) or ""
        if owner.startswith("limen") and not member.startswith("_"):
            lines.append(f"{name}.{member}{arguments(method) if callable(method) else ''}")
    result = inspect.signature(value).return_annotation
    if name.startswith("limen.workflows") and dataclasses.is_dataclass(result):
        lines.append(f"{name} -> {', '.join(f.name for f in dataclasses.fields(result))}")
    return lines


def surface():
    lines = list(flags(typer.main.get_command(app)))
    for package in pkgutil.iter_modules(limen.__path__, "limen."):
        if "._" not in package.name:
            module = importlib.import_module(package.name)
            for name in sorted(module.__all__):
                lines += describe(f"{package.name}.{name}", getattr(module, name))
    sources = "".join(
        file.read_text("utf-8") for file in Path(limen.__path__[0]).glob("study/*.py")
    )
    routes = re.findall(r'\.(get|post|put|delete)\("(/[^"]*)"', sources)
    return lines + sorted(f"{verb.upper()} {path}" for verb, path in routes)


def test_the_public_surface_is_the_listed_one():
    assert surface() == Path(__file__).with_name("surface.txt").read_text("utf-8").splitlines()


def test_every_command_has_an_example_that_it_accepts():
    def leaves(command):
        below = getattr(command, "commands", None)
        return [leaf for each in below.values() for leaf in leaves(each)] if below else [command]

    for command in leaves(typer.main.get_command(app)):
        words = shlex.split(command.help.partition("Example: ")[2])
        command.make_context("limen", words[words.index(command.name) + 1 :])


if __name__ == "__main__":
    print(*surface(), sep="\n")
