"""Commands that are printed for the user to run next."""

import os
import shlex
import subprocess


def command_line(*words: object) -> str:
    """Join words into a command that runs as printed, whatever its paths hold."""
    texts = [str(word) for word in words]
    return subprocess.list2cmdline(texts) if os.name == "nt" else shlex.join(texts)
