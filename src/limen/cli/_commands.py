"""Commands whose options come from a workflow's signature and docstring."""

import inspect
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer
from typer.core import TyperCommand

from limen import workflows
from limen.errors import InputError

#: The arguments for a command's workflow, by name.
Options = dict[str, Any]

#: The terminal needs these where Python may do without.
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")]
OutFile = Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")]

_METAVARS = {
    "folder": "DIR",
    "table": "CSV",
    "column": "COL",
    "int": "N",
    "float": "X",
    "str": "TEXT",
}
_ENVIRONMENT = {"database": "LIMEN_DATABASE"}
# In a description, these name a table's column, and not the option that has the same name.
_COLUMNS = ("image", "person", "truth", "correct", "cost")


def command(
    app: typer.Typer,
    workflow: str,
    *,
    name: str | None = None,
    flags: Mapping[str, str] | None = None,
    without: Collection[str] = (),
) -> Callable[[Callable[..., None]], None]:
    """Add a command that has an option for each parameter of `limen.workflows.<workflow>`.

    The decorated function's docstring is the command's help, and its first parameter receives the
    `Options`. A further parameter that Typer annotates is the command's own, and replaces the
    workflow's of that name. Any other receives that option's value too.

    `flags` spells options otherwise than their parameters, and `without` leaves parameters out.
    The workflow is imported only when its command is asked for, which keeps `limen --help` quick.
    """

    def add(function: Callable[..., None]) -> None:
        declaration = _Declaration(function, workflow, flags or {}, without)

        class Deferred(TyperCommand):
            def make_context(self, *arguments: Any, **settings: Any) -> Any:
                return declaration.build().make_context(*arguments, **settings)

        called = name or function.__name__.replace("_", "-")
        app.command(called, cls=Deferred, help=function.__doc__)(lambda: None)

    return add


def numbers(text: str, flag: str, kind: type = float, counts: tuple[int, ...] = ()) -> Any:
    """Read numbers with commas between them, of which there may be any of `counts`."""
    try:
        values = tuple(kind(part) for part in text.split(","))
    except ValueError:
        values = ()
    if not values or (counts and len(values) not in counts):
        wanted = "whole numbers" if kind is int else "numbers"
        wanted = f"{' or '.join(map(str, counts))} {wanted}".strip()
        raise InputError(f"{flag} takes {wanted} with commas between them, not '{text}'.")
    return values


def _pairs(items: Sequence[str], flag: str, form: str) -> dict[str, str]:
    """Read KEY=VALUE items. Where `form` has its key in brackets, a lone word is both."""
    if not form.startswith("[") and any("=" not in item for item in items):
        raise InputError(f"{flag} takes {form}, such as {flag} task=response.")
    return {item.partition("=")[0]: item.split("=", 1)[-1] for item in items}


@dataclass
class _Declaration:
    function: Callable[..., None]
    workflow: str
    flags: Mapping[str, str]
    without: Collection[str]
    _defaults: Options = field(default_factory=dict)
    _readers: dict[str, Callable[[Any], Any]] = field(default_factory=dict)
    _bundles: dict[str, Any] = field(default_factory=dict)

    def build(self) -> Any:
        _, *further = inspect.signature(self.function).parameters.values()
        own = {each.name: each for each in further if get_origin(each.annotation) is Annotated}
        parameters = self._parameters_of(getattr(workflows, self.workflow), own) | own

        def run(**given: Any) -> None:
            options = {n: self._value(n, value) for n, value in given.items() if n not in own}
            for name, bundle in self._bundles.items():
                parts = {each.name: options.pop(each.name) for each in fields(bundle)}
                options[name] = bundle(**{part: value for part, value in parts.items() if value})
            self.function(options, **{each.name: (given | options)[each.name] for each in further})

        keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters.values()]
        vars(run)["__signature__"] = inspect.Signature(keywords)
        run.__annotations__ = {each.name: each.annotation for each in keywords}
        alone = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
        alone.command(help=self.function.__doc__)(run)
        return typer.main.get_command(alone)

    def _value(self, name: str, value: Any) -> Any:
        if value is None:
            return self._defaults[name]
        return self._readers[name](value) if name in self._readers else value

    def _flag(self, name: str) -> str:
        return self.flags.get(name, f"--{name.replace('_', '-')}")

    def _parameters_of(
        self, source: Any, own: Mapping[str, inspect.Parameter]
    ) -> dict[str, inspect.Parameter]:
        """Declare a workflow's parameters to Typer. A dataclass among them gives its fields."""
        from limen.options import descriptions

        signature, described = inspect.signature(source).parameters, descriptions(source.__doc__)
        spelt = {
            name: self._flag(name)
            if is_dataclass(source) or each.kind is each.KEYWORD_ONLY
            else self.flags.get(name, name.upper())
            for name, each in signature.items()
        }
        mentioned = {name: spelling for name, spelling in spelt.items() if name not in _COLUMNS}
        parameters = {}
        for name, each in signature.items():
            if name in own:
                parameters[name] = own[name]
            elif name in self.without:
                continue
            elif is_dataclass(first := _members(each.annotation)[0]):
                self._bundles[name] = first
                parameters |= self._parameters_of(first, own)
            else:
                kind, text = described.get(name, ("", ""))
                text = re.sub(r"`([^`]+)`", lambda word: mentioned.get(word[1], word[1]), text)
                title = getattr(source, "option_titles", {}).get(name)
                title = "Trials from other tools" if is_dataclass(source) else title
                parameters[name] = self._declare(each, spelt[name], kind, text, title)
        return parameters

    def _declare(
        self, parameter: inspect.Parameter, spelling: str, kind: str, text: str, title: str | None
    ) -> inspect.Parameter:
        name, default = parameter.name, parameter.default
        is_mapping = get_origin(parameter.annotation) is Mapping
        self._defaults[name] = {} if is_mapping else default
        taken, metavar = _type_taken(parameter.annotation, kind), _metavar(kind)
        text = " ".join(text.split())
        if taken == list[float]:
            self._readers[name] = partial(numbers, flag=spelling)
            taken, metavar = str, "A,B,..."
        elif get_origin(taken) is list and spelling.startswith("-"):
            text += " Repeatable."
        if kind.endswith("pairs"):
            self._readers[name] = partial(_pairs, flag=spelling, form=metavar)
        if default is not parameter.empty and not isinstance(default, str | int | float):
            default = None
        if not spelling.startswith("-"):
            declared = typer.Argument(metavar=spelling, help=text)
        else:
            if taken is bool and default is not False and "/" not in spelling:
                spelling += f"/--no-{spelling.removeprefix('--')}"
            bounds = re.search(r"from (\d+)(?: to (\d+))?", kind)
            low, high = (int(n) if n else None for n in bounds.groups()) if bounds else (None, None)
            declared = typer.Option(
                spelling,
                metavar=None if taken is bool else metavar,
                help=text,
                min=low,
                max=high,
                envvar=_ENVIRONMENT.get(name),
                rich_help_panel=title,
            )
        return parameter.replace(annotation=Annotated[taken, declared], default=default)


def _members(annotation: Any) -> list[Any]:
    is_union = get_origin(annotation) in (Union, UnionType)
    members = get_args(annotation) if is_union else [annotation]
    return [member for member in members if member is not NoneType]


def _type_taken(annotation: Any, kind: str) -> Any:
    """Return the type in which the terminal gives a value. Names stay text, as they were typed."""
    members = _members(annotation)
    if os.PathLike[str] in members:
        return str if kind.startswith(("name", "str")) else Path
    for member in members:
        container, items = get_origin(member), get_args(member)
        if container is Literal:
            return str
        if container is tuple and len(items) > 2:
            return member
        if container is not None and issubclass(container, Sequence | Mapping):
            return list[_type_taken(items[0], kind)]  # type: ignore[misc]
    if members[0] not in (str, int, float, bool):
        raise TypeError(f"No option can take {annotation}. Name it in `without`.")
    return members[0]


def _metavar(kind: str) -> str:
    if kind.startswith("{"):
        return "|".join(re.findall(r'"(.*?)"', kind))
    if kind.startswith("("):
        return kind.strip("()").replace(",", "").upper()
    word = re.split("[ ,]", kind.removeprefix("sequence of "))[0]
    return _METAVARS.get(word, word.upper())
