"""The options that several commands share, each described once, for Python and the terminal.

A workflow's signature and docstring are its command's only declaration. Beside the usual types, a
docstring may call a parameter a `folder`, a `file`, a `table` or a `column`, and may bound a
number, as in `int from 2 to 64`.
"""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import docstring_parser

__all__: list[str] = []

_Workflow = TypeVar("_Workflow", bound=Callable[..., Any])


class OptionGroup(NamedTuple):
    """A heading in a command's help, and its options as a docstring would list them."""

    title: str
    parameters: str


class ParameterHelp(NamedTuple):
    """What a docstring says of one parameter."""

    kind: str
    text: str


RUNNING = OptionGroup(
    "Running",
    f"""
    seed : int from 0 to {2**31 - 1}
        The random seed. The same seed gives the same result, with any number of workers.
    jobs : int
        Workers to use; every core by default.
    scheduler : address
        A Dask scheduler, whose workers do the work. They must see the same folders.
    force : bool
        Replace earlier results in `out`.
    """,
)
ATTRIBUTES = OptionGroup(
    "What to hide and keep",
    """
    hide : column or columns
        A label that must not be recovered.
    keep : column or columns
        A label that must stay readable.
    person : column
        Says who is shown. To hide identity, name it in `hide` too.
    categorical : column or columns
        A label whose numbers are codes for classes.
    """,
)
FILTERS = OptionGroup(
    "The paper's filters, and plain ones",
    """
    method : name
        avatar, bottleneck, linear, mask, convolution, leace, blur, mosaic or crop. By default
        avatar if identity is hidden and nothing is kept, and else bottleneck.
    rank : int
        How many numbers bottleneck or linear keeps of each image. Searched by default.
    noise : float from 0
        Noise added to a learned filter's numbers, in standard deviations.
    levels : int from 2 to 64
        Round each of those numbers to so many levels.
    sigma : pixels
        The width of a blur, in the output.
    blocks : int
        The blocks on each side of a mosaic.
    box : (left, top, right, bottom)
        The edges of a crop, from 0 to 1.
    colour : bool
        Work in colour, not grey. Avatars always do.
    """,
)
AVATARS = OptionGroup(
    "Avatars",
    """
    blend : int
        The fewest people who share a file. By default the fewest that pass; 1 gives a file a face.
    """,
)
FACES = OptionGroup(
    "Photos and video",
    """
    find_faces : bool
        Find and align the faces first. A saved filter or model that was fitted so does it anyway.
    finder : {"yunet", "cascade"}
        What finds the faces. By default a saved filter's or model's own, or else yunet.
    faces : table
        Your own boxes or eye positions, in the finder's place.
    background : {"none", "removed", "kept"}
        Release crops alone, or put them back in place on a grey canvas or over the photo, which
        keeps the head's motion.
    window : seconds
        The length of clips: by default 2 for avatars, and else 10.
    """,
)
AUDIT = OptionGroup(
    "Audit",
    """
    recogniser : name or callable
        A face recogniser to add to the matchers: a pretrained network's name, an ONNX file, or
        FILE.py:FUNCTION, a function from RGB images (n, 128, 128, 3) to numbers (n, d).
    tolerance : float
        The leak allowed above the baseline: by default 0.05 of AUC, and 0.15 for identity.
    originals : bool
        Show original images in the report.
    """,
)
LABELLING = OptionGroup(
    "Questions and checks",
    """
    release : folder
        What `protect` or `apply` wrote.
    question : str
        What labellers are asked, if it is one thing.
    choices : sequence of str
        Its answers.
    questions : file or sequence of Question
        Several questions, with their names and kinds, in TOML.
    target : column
        The column of `gold`, for a lone question.
    audit : folder
        A passing audit of these files, if the release has none of its own.
    override : reason
        Why to go ahead without a passing audit. It is recorded.
    """,
)
STUDY = OptionGroup(
    "The study",
    """
    study : folder
        The study's folder.
    database : URL
        A PostgreSQL database that holds the answers, in place of SQLite in the study's folder.
    """,
)
TRIALS = OptionGroup(
    "People's trials",
    """
    timeouts_wrong : bool
        Count a time-out as a wrong answer. By default it is set aside, and counted.
    """,
)
STIMULI = OptionGroup(
    "Images",
    """
    images : folder
        The source images.
    target : column
        The right answers in `labels`; truth or else label by default.
    size : pixels
        First crop and scale each image to a square with this side.
    """,
)
TRAINING = OptionGroup(
    "What to learn",
    """
    images : path
        A folder of photos or videos, or features as .csv, .npz, .npy or svmlight.
    labels : table
        Each image and its class. Not needed with `votes`, or with a svmlight file. For videos,
        start_s and end_s say which stretch a row is about.
    target : column
        The column of classes.
    votes : table
        Each image and each class's count or share of votes, or what `annotate` gave. Votes take
        the place of costs.
    group : column
        Images that share this column never cross a split. By default person and source, if
        present. A file is never split.
    kernel : {"linear", "rbf"}
        The SVMs' kernel.
    """,
)
COSTS = OptionGroup(
    "Costs: how much a mistake on each image counts",
    """
    annotations : table
        Each image with its cost, or with correct and judgments. By default, those columns are
        looked for in `labels`.
    cost : column
        The column of costs.
    costly : {"easy", "hard"}
        Which images cost more to get wrong, when costs come from counts.
    cost_scale : float
        Multiplies the costs. By default the largest is at most 1.
    """,
)
FEATURES = OptionGroup(
    "Features: the numbers that describe an image",
    """
    features : name or path
        sift, bio, hog, pixels, controls (the eyes, brows, mouth and head, and their course over a
        clip), an ONNX file, or a pretrained network's name or folder. By default, for photos, the
        best in cross-validation of sift, hog and, with the networks extra, facebook/dinov2-small.
        For video, or with `size`, sift.
    size : pixels
        The side to resize to, in place of the features' own.
    filter : file
        A saved filter to apply before the features.
    standardise : bool
        Give all features the same variance.
    cache : folder
        Keeps features for the next run.
    """,
)
FIRST_STAGE = OptionGroup(
    "The first stage",
    """
    finder : str
        What proposes boxes: yunet, cascade, or a YuNet FILE.onnx of your own. By default, the one
        that the model was trained behind, or else yunet, which is downloaded if need be.
    proposals : file
        Or else another detector's output.
    min_size : pixels
        The smallest face to seek: 20 by default, but more for YuNet in a photo over 2,048 long.
    step : float
        The ratio between the cascades' window sizes; 1.1 by default.
    frontal : bool
        Have the cascades seek only upright, frontal faces, which is faster.
    thorough : bool
        Have YuNet combine four looks at each photo, which takes eight times as long.
    """,
)
TRUE_FACES = OptionGroup(
    "The true faces",
    """
    detections : file
        Any detector's output: CSV, COCO or FDDB's format.
    fddb : folder
        FDDB's folder, as ground truth.
    truth : file
        Or else the true faces: CSV, COCO or FDDB's format.
    fold : sequence of int
        The folds of FDDB to use.
    images : folder
        The photos, if they are not in `fddb`.
    """,
)


def descriptions(docstring: str | None) -> dict[str, ParameterHelp]:
    """Return what a NumPy-style docstring says of each parameter, by name."""
    parsed = docstring_parser.parse(docstring or "", docstring_parser.Style.NUMPYDOC)
    return {
        name: ParameterHelp(entry.type_name or "", entry.description or "")
        for entry in parsed.params
        for name in entry.arg_name.split(", ")
    }


def shares(*groups: OptionGroup) -> Callable[[_Workflow], _Workflow]:
    """Describe a workflow's remaining parameters from these groups, and from `RUNNING`.

    What its own docstring says of a parameter stands. `option_titles` is set to the title of each
    parameter's group.
    """

    def complete(workflow: _Workflow) -> _Workflow:
        shared = {
            name: (group.title, description)
            for group in (RUNNING, *groups)
            for name, description in descriptions(
                f"\nParameters\n----------{textwrap.dedent(group.parameters)}"
            ).items()
        }
        docstring = inspect.getdoc(workflow) or ""
        own, titles, added = descriptions(docstring), {}, ""
        for name in inspect.signature(workflow).parameters:
            if name in shared:
                titles[name], (kind, text) = shared[name]
                if name not in own:
                    added += f"\n{name} : {kind}\n{textwrap.indent(text, '    ')}"
        if not own:
            added = f"\n\nParameters\n----------{added}"
        head, *rest = re.split(r"(?=\n\n(?:Returns|Examples)\n-)", docstring, maxsplit=1)
        workflow.__doc__ = "".join([head, added, *rest])
        vars(workflow)["option_titles"] = titles
        return workflow

    return complete
