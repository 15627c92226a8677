"""The `limen` command: parse, call one workflow, print."""

from limen.cli._app import main

__all__ = ["main"]
