"""The rules of the layout that import-linter cannot state."""

import ast
import re
from pathlib import Path

import limen

SOURCE = Path(limen.__file__).parent
TREES = {file.relative_to(SOURCE): ast.parse(file.read_bytes()) for file in SOURCE.rglob("*.py")}


def nodes(kind):
    for file, tree in TREES.items():
        yield from ((file, node) for node in ast.walk(tree) if isinstance(node, kind))


def test_only_a_package_imports_its_own_modules():
    foreign = [
        (str(file), node.module)
        for file, node in nodes(ast.ImportFrom)
        for name in node.names
        if (private := re.match(r"limen\.(\w+)\._", f"{node.module}.{name.name}"))
        and private[1] != file.parts[0]
    ]
    assert foreign == []
