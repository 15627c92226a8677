"""Stimuli as arrays: occluded scenes, matched noise, textures, degradations, and a check."""

from limen.stimuli._branches import BranchScene, SceneLayout, branch_scenes
from limen.stimuli._degrade import degrade
from limen.stimuli._shortcuts import Cue, find_shortcuts, image_cues
from limen.stimuli._spectrum import matched_noise
from limen.stimuli._texture import synthesise_texture

__all__ = [
    "BranchScene",
    "Cue",
    "SceneLayout",
    "branch_scenes",
    "degrade",
    "find_shortcuts",
    "image_cues",
    "matched_noise",
    "synthesise_texture",
]
