import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from limen import workflows
from limen.io import read_images, read_table, write_image
from limen.protect._filters import FILTERS
from limen.report import image_uri


def report_of(folder):
    return json.loads((folder / "report.json").read_text())


@pytest.fixture
def faces(drawn_faces, tmp_path):
    """A private copy of the first 30 people."""
    table = read_table(drawn_faces / "labels.csv").head(60)
    (tmp_path / "images").mkdir()
    for name in table["image"]:
        shutil.copy(drawn_faces / "images" / name, tmp_path / "images")
    table.to_csv(tmp_path / "labels.csv", index=False)
    return tmp_path


@pytest.fixture
def protect(run_cli, faces):
    def run(*options):
        inputs = faces / "images", "--labels", faces / "labels.csv"
        return run_cli("protect", *inputs, "--out", faces / "out", *options)

    return run


def test_the_report_follows_the_contract_and_hashes_the_delivered_files(protected):
    report = report_of(protected)
    assert (report["format_version"], report["verdict"], report["useful"]) == (2, "pass", True)
    shared = {"metric", "chance", "clear", "filtered", "interval"}
    hidden = report["hide"]["person"]
    assert shared <= set(report["keep"]["smile"])
    assert shared | {"floor", "tolerance", "matchers"} <= set(hidden)
    assert hidden["filtered"] == max(score["value"] for score in hidden["matchers"].values())
    assert {name.split(":")[0] for name in hidden["matchers"]} >= {"naive", "informed", "reversal"}
    assert report["hashes"]["files"] == {
        file.name: hashlib.sha256(file.read_bytes()).hexdigest()
        for file in (protected / "release").iterdir()
    }
    assert (
        report["hashes"]["filter"]
        == hashlib.sha256((protected / "filter.limen").read_bytes()).hexdigest()
    )
    assert len(report["baselines"]) == 5
    assert report["rung"] in report["trade_off"][0]


def test_the_release_gives_nothing_away_outside_its_pixels(protected):
    key = read_table(protected / "key.csv")
    files = [protected / "release" / name for name in key["released"]]
    assert sorted(files) == sorted((protected / "release").iterdir())
    assert len({(file.stat().st_size, file.stat().st_mtime) for file in files}) == 1
    assert abs(np.corrcoef(np.argsort(files), np.arange(len(files)))[0, 1]) < 0.35
    assert not any(Image.open(file).info for file in files)
    assert (protected / "secret.txt").stat().st_mode & 0o077 == 0


def test_an_independent_classifier_reads_the_smile_from_the_release(protected, drawn_faces):
    table = read_table(protected / "key.csv").merge(read_table(drawn_faces / "labels.csv"))
    rows = read_images(protected / "release", list(table["released"]), size=(16, 16)).pixels
    scores = cross_val_score(LogisticRegression(), rows.reshape(-1, 256) / 32, table["smile"])
    assert scores.mean() > 0.9


def test_the_page_works_offline_and_says_that_it_is_private(protected, browser):
    page, asked = browser.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((protected / "report.html").as_uri())
    assert "Private." in page.inner_text("main")
    assert page.locator("h2", has_text="The trade-off").count() == 1
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert [url for url in asked if not url.startswith("data:")] == [page.url]


@pytest.mark.parametrize("method", [name for name in FILTERS if name != "bottleneck"])
def test_every_method_is_saved_and_reapplied_exactly(faces, method):
    keep = () if method in ("blur", "mosaic", "crop", "leace") else "smile"
    options = {"keep": keep, "hide": "glasses", "method": method, "size": 16}
    first = workflows.protect(
        faces / "images", labels=faces / "labels.csv", out=faces / "a", **options
    )
    second = workflows.apply(faces / "a" / "filter.limen", faces / "images", out=faces / "b")
    keys = [read_table(faces / name / "key.csv")["released"] for name in "ab"]
    assert set(keys[0]).isdisjoint(keys[1])
    assert first.images.name == second.images.name
    for one, other in zip(*keys, strict=True):
        assert (first.images / one).read_bytes() == (second.images / other).read_bytes()


def test_a_leak_is_withheld_with_advice(protect, faces):
    result = protect("--hide", "person", "--person", "person", "--method", "blur", "--no-originals")
    assert result.exit_code == 3
    assert "Verdict: leak" in result.output
    assert "default method" in result.output
    assert (faces / "out" / "withheld").is_dir()
    assert not (faces / "out" / "release").exists()
    page = (faces / "out" / "report.html").read_text()
    originals = read_images(
        faces / "images", list(read_table(faces / "labels.csv")["image"]), size=(48, 48)
    )
    assert not any(image_uri(pixels) in page for pixels in originals.pixels)


def test_unlabelled_images_are_filtered_and_damaged_ones_listed(protect, faces):
    Image.open(faces / "images" / "000_neutral.png").resize((90, 70)).convert("RGB").save(
        faces / "images" / "new.jpg"
    )
    (faces / "images" / "001_smiling.png").write_bytes(b"damaged")
    result = protect("--keep", "SMILE", "--hide", "glasses", "--rank", 1)
    assert result.exit_code == 3
    released = set(read_table(faces / "out" / "key.csv")["image"])
    assert (len(released), "new.jpg" in released) == (60, True)
    assert read_table(faces / "out" / "left_out.csv")["image"].tolist() == ["001_smiling.png"]


def test_colour_tiles_with_numeric_and_many_class_labels(tmp_path):
    rng = np.random.default_rng(0)
    cover, site = rng.random(1300), rng.integers(3, size=1300)
    for index in range(1300):
        tile = rng.normal(110, 8, (12, 16, 3)) + 25 * np.eye(3)[site[index]]
        tile[3:9, 4:12] += 60 * cover[index]
        write_image(tmp_path / "tiles" / f"{index}.png", tile.astype(np.uint8))
    table = pd.DataFrame({"image": range(1300), "cover": cover, "site": [f"<b>{s}" for s in site]})
    table.to_csv(tmp_path / "labels.csv", index=False, sep=";", decimal=",")
    options = {"keep": "cover", "hide": "site", "colour": True, "rank": 2, "tolerance": 0.1}
    result = workflows.protect(
        tmp_path / "tiles", labels=tmp_path / "labels.csv", out=tmp_path / "out", **options
    )
    assert (result.audit.verdict, result.audit.useful) == ("pass", True)
    assert result.audit.hide["site"].clear > 0.99
    assert result.audit.hide["site"].n_people == 650
    assert Image.open(next(result.images.iterdir())).size == (16, 12)


@pytest.mark.parametrize(
    ("options", "change", "cause"),
    [
        ("--keep smiles --hide glasses", None, "The columns are: image, person, smile, glasses"),
        ("--keep smile --hide Smile", None, "cannot be both kept and hidden"),
        ("--hide glasses", None, "needs --keep"),
        ("--keep smile --hide glasses --method magic", None, "Choose from: avatar, bottleneck"),
        ("--keep smile --hide glasses --sigma 2", None, "--sigma is for --method blur"),
        ("--keep smile --hide glasses --tolerance 5", None, "tolerance must be"),
        ("--keep smile --hide glasses --background kept", None, "needs --find-faces"),
        (
            "--keep smile --hide glasses --finder cascade --recogniser no.onnx",
            None,
            "no.onnx: no such",
        ),
        ("--keep smile --hide who", lambda t: t.rename(columns={"person": "who"}), "--person who"),
        ("--keep smile --hide glasses", lambda t: t.assign(smile="yes"), "one class only ('yes')"),
        ("--keep smile --hide glasses", lambda t: t.replace("003_neutral.png", "x"), "named 'x'"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(protect, faces, options, change, cause):
    table = read_table(faces / "labels.csv").assign(person=lambda t: "p" + t["person"])
    (change or pd.DataFrame)(table).to_csv(faces / "labels.csv", index=False)
    result = protect(*options.split())
    assert (result.exit_code, (faces / "out").exists()) == (2, False)
    assert cause in result.output


@pytest.mark.parametrize("count", [2, 7, 24])
def test_few_people_are_withheld_and_not_refused(protect, faces, count):
    read_table(faces / "labels.csv").head(2 * count).to_csv(faces / "labels.csv", index=False)
    result = protect("--keep", "smile", "--hide", "person", "--person", "person", "--jobs", 1)
    assert (result.exit_code, report_of(faces / "out")["verdict"]) == (3, "inconclusive")
    assert len(list((faces / "out" / "withheld").iterdir())) == 60
    assert "Too few people" in result.output
    assert "--override" in result.output


def test_identical_images_are_refused(protect, faces):
    for file in (faces / "images").iterdir():
        write_image(file, np.full((48, 48), 90, np.uint8))
    result = protect("--keep", "smile", "--hide", "glasses")
    assert result.exit_code == 2
    assert "Every training image is identical" in result.output


def test_audit_pairs_another_tools_files_by_name_or_by_key(run_cli, faces):
    (faces / "theirs").mkdir()
    exif = Image.Exif()
    exif[0x010E] = "a caption"
    for file in (faces / "images").iterdir():
        Image.open(file).reduce(4).resize((96, 96)).save(
            faces / "theirs" / f"{file.stem}.jpg", exif=exif
        )
    command = ["audit", faces / "images", faces / "theirs", "--labels", faces / "labels.csv"]
    command += ["--hide", "person", "--person", "person", "--out", faces / "out", "--force"]
    result, by_name = run_cli(*command), report_of(faces / "out")
    assert (result.exit_code, by_name["verdict"]) == (3, "leak")
    assert "60 files hold metadata" in result.output
    assert any("file size" in name for name in by_name["hide"]["person"]["matchers"])

    files = sorted((faces / "theirs").iterdir())
    key = [
        (f"{file.stem}.png", file.rename(file.with_stem(f"x{-i}")).name)
        for i, file in enumerate(files)
    ]
    assert "give the pairing with --key" in run_cli(*command).output
    pd.DataFrame(key, columns=["Image", "Released"]).to_csv(faces / "key.csv", index=False)
    run_cli(*command, "--key", faces / "key.csv")
    assert report_of(faces / "out")["hide"] == by_name["hide"]
