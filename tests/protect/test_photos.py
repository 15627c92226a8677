import shutil

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper

from limen import workflows
from limen.audit._recogniser import load_recogniser
from limen.detect import CascadeProposer
from limen.errors import InputError
from limen.faces._poses import cut_face, paste_faces, poses_of_eyes
from limen.io import list_images, read_image, read_table, write_image
from limen.protect._sources import Sources


def test_unaligned_photos_keep_the_smile_and_lose_identity(from_photos):
    hidden = from_photos.audit.hide["person"]
    assert not from_photos.left_out
    assert from_photos.audit.keep["smile"].filtered >= 0.85
    assert hidden.filtered <= 0.2 < 0.95 < hidden.clear
    assert "naive: embedding" in hidden.matchers
    assert not any("recogniser" in gap for gap in from_photos.audit.not_tested)


def test_the_pose_follows_a_known_turn_and_zoom(london):
    for name in list_images(london / "photos")[:40:10]:
        photo = read_image(london / "photos" / name)
        matrix = cv2.getRotationMatrix2D((200, 200), -15, 0.7)
        moved = cv2.warpAffine(photo, matrix, (400, 400), borderMode=cv2.BORDER_REPLICATE)
        (before,), (after,) = map(CascadeProposer().find, (photo, moved))
        assert after[:2] == pytest.approx(matrix @ [*before[:2], 1], abs=5)
        assert after[2] == pytest.approx(0.7 * before[2], rel=0.07)
        assert np.degrees(after[3] - before[3]) == pytest.approx(15, abs=2.5)


def test_eyes_land_on_their_marks_and_a_pasted_face_returns_there():
    image = np.zeros((200, 300), np.uint8)
    for eye in ((100, 80), (160, 110)):
        cv2.circle(image, eye, 6, 255, -1)
    (pose,) = poses_of_eyes(np.array([[160.5, 110.5, 100.5, 80.5]]))
    face = cut_face(image, pose, (50, 50))
    assert (face[17:19, [14, 15, 34, 35]] == 255).all()
    pasted = paste_faces(np.full((200, 300, 3), 7, np.uint8), face[None], pose[None])
    assert (pasted[80, 100, 0], pasted[95, 130, 0], pasted[5, 295, 0]) == (255, 0, 7)


def test_what_is_found_in_a_photo_is_kept_only_in_a_runs_own_stage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = Sources(tmp_path / "in")
    for shape in ((20, 30), (40, 10)):
        write_image(tmp_path / "in" / "a.png", np.zeros(shape, np.uint8))
        assert sources.layout("a.png").shape == shape
    assert not list(tmp_path.rglob("*.npz"))
    assert sources.staged(tmp_path / "stage").layout("a.png").shape == (40, 10)
    assert [file.parents[2] for file in tmp_path.rglob("*.npz")] == [tmp_path / "stage" / ".faces"]


def test_no_face_is_withheld_and_every_face_of_a_group_is_filtered(
    from_photos, london, tmp_path, run_cli
):
    first, second = (
        read_image(london / "photos" / n) for n in list_images(london / "photos")[:4:2]
    )
    write_image(tmp_path / "in" / "pair.png", np.hstack([first, second]))
    write_image(tmp_path / "in" / "wall.png", np.full((300, 300), 120, np.uint8))
    command = ["apply", from_photos.report.with_name("filter.limen"), tmp_path / "in"]
    assert "Add --find-faces" in run_cli(*command, "--out", tmp_path / "out").output
    result = run_cli(*command, "--finder=cascade", "--out", tmp_path / "out")
    assert (result.exit_code, "wall.png: no face was found" in result.output) == (3, True)
    key = read_table(tmp_path / "out" / "key.csv")
    assert key[["image", "face"]].to_numpy().tolist() == [["pair.png", "1"], ["pair.png", "2"]]
    # With no labels, nothing shows that these people are hidden.
    assert len(list((tmp_path / "out" / "withheld").iterdir())) == 2


def test_a_kept_background_leaks_and_a_group_photo_is_set_aside(london, tmp_path, caplog):
    table = read_table(london / "photos.csv").head(48)
    (tmp_path / "in").mkdir()
    for name in table["image"]:
        shutil.copy(london / "photos" / name, tmp_path / "in")
    group = tmp_path / "in" / table["image"].iloc[0]
    write_image(group, np.tile(read_image(group), 2))
    table.to_csv(tmp_path / "labels.csv", index=False)
    task = {"keep": "smile", "hide": "person", "person": "person", "rank": 1, "finder": "cascade"}
    result = workflows.protect(
        tmp_path / "in",
        labels=tmp_path / "labels.csv",
        background="kept",
        out=tmp_path / "out",
        **task,
    )
    assert (result.audit.verdict, result.images.name) == ("leak", "withheld")
    assert "show several faces" in caplog.text
    assert result.audit.keep["smile"].n_images == 47


@pytest.mark.parametrize(
    "table",
    [
        "image,x,y,w,h\nphoto.png,60,20,48,48\n",
        "Image;Left eye x;Left eye y;Right eye x;Right eye y\nphoto;74,4;37,28;93,6;37,28\n",
    ],
)
def test_the_users_own_boxes_or_eyes_replace_the_detector(protected, drawn_faces, tmp_path, table):
    face = drawn_faces / "images" / "003_smiling.png"
    write_image(tmp_path / "in" / "photo.png", np.pad(read_image(face), [(20, 9), (60, 30)]))
    (tmp_path / "faces.csv").write_text(table)
    saved = protected / "filter.limen"
    cut = workflows.apply(saved, tmp_path / "in", faces=tmp_path / "faces.csv", out=tmp_path / "a")
    plain = workflows.apply(saved, face, out=tmp_path / "b")
    np.testing.assert_allclose(
        *(read_image(next(r.images.iterdir())) for r in (cut, plain)), atol=1
    )


def test_a_recogniser_can_be_an_onnx_file_or_a_function(tmp_path):
    shapes = (("in", ["n", 3, 16, 16]), ("out", ["n", 768]))
    ends = [[helper.make_tensor_value_info(name, 1, shape)] for name, shape in shapes]
    graph = helper.make_graph([helper.make_node("Flatten", ["in"], ["out"])], "flat", *ends)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, tmp_path / "flat.onnx")
    (tmp_path / "mine.py").write_text(
        "def mean(f): return f.mean(axis=(1, 2))\ndef flat(f): return [0]"
    )
    images = np.full((2, 40, 40), 200, np.uint8)
    assert load_recogniser(tmp_path / "flat.onnx").rows(images).shape == (2, 768)
    assert load_recogniser(f"{tmp_path}/mine.py:mean").rows(images).tolist() == [[200] * 3] * 2
    with pytest.raises(InputError, match="a row of finite numbers for each image"):
        load_recogniser(f"{tmp_path}/mine.py:flat").rows(images)
    with pytest.raises(InputError, match="no function named 'other'"):
        load_recogniser(f"{tmp_path}/mine.py:other")
