"""Write commands.md from the commands themselves: python docs/write_commands.py"""

import inspect
from pathlib import Path

import typer

from limen.cli._app import app

COMMON = ("--force", "--seed", "--jobs", "--scheduler")
HEAD = """# Commands

This page is written from the commands' own help by `docs/write_commands.py`.

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 2 | Bad input, or the output could not be written. One line names the cause |
| 3 | Done, but an audit did not pass or some input was left out |
| 130 | Interrupted |

Results appear in `--out` only when they are whole. These options mean the same wherever they occur:

| Option | Meaning |
|---|---|
| `--force` | Replace earlier results in `--out` |
| `--seed N` | The random seed; 0 by default. The number of workers never changes a result |
| `--jobs N` | Workers on this machine; every core by default, and one for `study serve` |
| `--scheduler ADDRESS` | Run on [a Dask cluster](scale.md#a-cluster) |
"""


def leaves(command, path):
    if not hasattr(command, "commands"):
        yield path, command.make_context(path, [], resilient_parsing=True).command
    for name, below in getattr(command, "commands", {}).items():
        yield from leaves(below, f"{path} {name}")


def row(parameter):
    is_option = parameter.param_type_name == "option"
    names = " / ".join(parameter.opts + parameter.secondary_opts) if is_option else ""
    value = "" if is_option and parameter.is_flag else parameter.metavar or "VALUE"
    default = "required" if parameter.required else parameter.default
    shown = "" if default is None or default is False else "on" if default is True else default
    cells = f"`{f'{names} {value}'.strip()}`", parameter.help or "", str(shown)
    return f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in cells)} |"


def page():
    parts, tables = [HEAD], {}
    for path, command in leaves(typer.main.get_command(app), "limen"):
        purpose, _, example = inspect.cleandoc(command.help).partition("\n\nExample: ")
        own = [each for each in command.params if each.opts[0] not in COMMON]
        rows = [row(each) for each in own]
        table = "\n".join(["| | Meaning | Default |", "|---|---|---|", *rows])
        if common := [f"`{each.opts[0]}`" for each in command.params if each.opts[0] in COMMON]:
            table += f"\n\nAlso {', '.join(common)}."
        first = tables.setdefault(table, path)
        options = table if first == path else f"The options are those of `{first}`."
        parts.append(f"## {path}\n\n{purpose}\n\n```sh\n{example}\n```\n\n{options}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(page(), encoding="utf-8")
