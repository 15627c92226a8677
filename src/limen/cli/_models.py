"""`limen models`."""

from pathlib import Path
from typing import Annotated

import typer

from limen import workflows
from limen.cli._printing import finish, say

app = typer.Typer()
models = typer.Typer(
    help="Pretrained networks. They are kept in LIMEN_MODELS, or else in your cache folder.",
    no_args_is_help=True,
)
app.add_typer(models, name="models")


@models.command("list")
def list_() -> None:
    """Show each known network, its licence and source, and whether you have it.

    Example: limen models list
    """
    result = workflows.list_models()
    say(f"Models folder: {result.folder}")
    for network in result.networks:
        state = "ready" if network.name in result.files else "missing"
        say(f"\n{network.name}: {state}")
        say(f"  {network.purpose}. {network.size / 1e6:.1f} MB, {network.licence} licence.")
        say(f"  Source: {network.url}\n  SHA-256: {network.sha256}")


@models.command()
def get(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME...]", help="By default, all that new work needs."),
    ] = None,
) -> None:
    """Download networks from their makers, and check their hashes.

    Example: limen models get yunet
    """
    for name, file in workflows.get_models(names or ()).files.items():
        say(f"{name} is ready: {file}")


@models.command()
def add(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A file, a folder, or a ZIP, wheel or tar file.")
    ],
) -> None:
    """Take the known networks from files that you brought, with no download.

    Example: limen models add face_detection_yunet_2023mar.onnx
    """
    result = workflows.add_models(path)
    for name, file in result.files.items():
        say(f"{name} is ready: {file}")
    finish(left_out=result.left_out)
