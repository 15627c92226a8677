"""Commands that are printed for the user to run next."""

import os
import shlex
import subprocess

from limen.io._staging import STAGE


def command_line(*words: object) -> str:
    """Join words into a command that runs as printed, whatever its paths hold.

    A path in an output that is still being made is given as it will be.
    """
    texts = [str(word).replace(f"{os.sep}{STAGE}{os.sep}", os.sep) for word in words]
    return subprocess.list2cmdline(texts) if os.name == "nt" else shlex.join(texts)
