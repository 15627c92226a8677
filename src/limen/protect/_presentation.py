"""How released faces are shown."""

from collections.abc import Sequence
from dataclasses import dataclass

from limen.errors import InputError
from limen.io import is_video

BACKGROUNDS = ("none", "removed", "kept")


@dataclass(frozen=True)
class Presentation:
    """How filtered faces are shown: alone, or in place over a removed or kept background."""

    background: str = "none"
    window_s: float = 10.0

    def check(self, names: Sequence[str], find_faces: bool) -> None:
        if self.background not in BACKGROUNDS:
            raise InputError(f"--background must be one of: {', '.join(BACKGROUNDS)}.")
        if self.background != "none" and not find_faces:
            raise InputError("--background needs --find-faces.")
        if self.background == "kept" and any(map(is_video, names)):
            raise InputError(
                "A video's background cannot be kept: one face is tracked, and any other would "
                "pass unfiltered. --background removed keeps the head's motion."
            )
        if not self.window_s >= 0.1:
            raise InputError(f"--window must be at least 0.1 seconds, not {self.window_s}.")

    def cautions(self, names: Sequence[str]) -> list[str]:
        """Say what this presentation shows that the audit cannot judge."""
        said = []
        if self.background == "kept":
            said.append(
                "The background is kept. Hair, clothes and rooms identify people, and a face that "
                "the detector missed is not filtered. Look at every picture."
            )
        if self.background == "removed" and any(map(is_video, names)):
            said.append("Head motion is kept, and the way that a person moves can identify them.")
        return said
