import json
import math

import _plain_scorer
import numpy as np
import pytest
from PIL import Image

from limen.detect._regions import Regions, exact_overlaps, mask_overlaps
from limen.detect._scoring import average_precision, resampled_rates, roc_curve, score_image


def regions(rows, scores=None):
    rows = np.array(rows, float)
    return Regions(rows, np.ones(len(rows)) if scores is None else np.array(scores, float))


def test_golden_curves_equal_the_official_ones(shared_data, run_cli, tmp_path):
    fddb = shared_data / "fddb"
    arguments = "--fddb", fddb, "--published", fddb / "published", "--out", tmp_path
    assert run_cli("score", fddb / "golden" / "detections.txt", *arguments).exit_code == 0
    for name in ("DiscROC.txt", "ContROC.txt"):
        ours, official = np.loadtxt(tmp_path / name), np.loadtxt(fddb / "golden" / name)
        assert len(ours) == 2189
        np.testing.assert_allclose(ours, official, rtol=0, atol=1e-5)
    report = json.loads((tmp_path / "report.json").read_text())
    assert sum(fold["faces"] for fold in report["folds"].values()) == report["faces"] == 5171
    surf = [point["discrete"] for point in report["published"]["li-surf"][:2]]
    assert surf == pytest.approx([0.745, 0.760], abs=1e-3)


@pytest.mark.parametrize("ellipses", [False, True])
def test_curves_equal_a_plain_evaluator_on_crowded_images(ellipses):
    rng, shape = np.random.default_rng(0), (60, 70)

    def draw(count, ellipse):
        low, high = ([8, 6, -2, 5, 5], [25, 20, 2, 65, 55]) if ellipse else ([-9, -9, 15, 15], 45)
        shapes = rng.uniform(low, high, (count, len(low)))
        return np.column_stack([shapes, rng.integers(6, size=count)])

    truth = {name: draw(rng.integers(5), True) for name in range(60)}
    found = {name: draw(rng.integers(9), ellipses) for name in truth}
    expected = _plain_scorer.curves(
        *({name: rows.tolist() for name, rows in part.items()} for part in (found, truth)),
        lambda name: shape,
    )
    curve = roc_curve(
        [
            score_image(*(Regions(r[:, :-1], r[:, -1]) for r in pair), mask_size=shape)
            for pair in zip(found.values(), truth.values(), strict=True)
        ]
    )
    ours = [curve.discrete, curve.continuous, curve.false_positives, curve.thresholds]
    assert expected[0, 0] > 0.05
    np.testing.assert_allclose(np.transpose(ours), expected, atol=1e-9)


def test_exact_overlaps_of_tilted_ellipses_agree_with_large_masks():
    ellipses = regions([[400, 150, 0.6, 500, 500], [300, 200, -1.0, 600, 450]])
    for others in (ellipses, regions([[500, 500, 400, 300], [200, 500, 300, 400]])):
        expected = mask_overlaps(ellipses, others, (1000, 1000))
        np.testing.assert_allclose(exact_overlaps(ellipses, others), expected, atol=0.005)


def test_an_overlap_of_exactly_half_is_false():
    curve = roc_curve([score_image(regions([[0, 0, 10, 5]]), regions([[0, 0, 10, 10]]))])
    assert (curve.discrete[0], curve.continuous[0], curve.false_positives[0]) == (0, 0.5, 1)


def test_resampled_rates_spread_as_a_binomial():
    face = regions([[0, 0, 10, 10]])
    images = [score_image(face if number < 70 else Regions(), face) for number in range(100)]
    rates = resampled_rates(images, [0])[:, 0, 0]
    assert rates.mean() == pytest.approx(0.7, abs=0.01)
    assert rates.std() == pytest.approx(math.sqrt(0.7 * 0.3 / 100), rel=0.12)


def test_average_precision_equals_cocos_program():
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    rng, images, truths, results = np.random.default_rng(0), [], [], []
    for image in range(40):
        faces = rng.uniform([0, 0, 20, 20], [80, 80, 50, 50], (rng.integers(1, 5), 4))
        crowds = np.array([[60.0, 60, 60, 60]])[: image % 2]
        boxes = faces[rng.integers(len(faces), size=6)] + rng.normal(0, 3, (6, 4))
        found = regions(boxes, rng.random(6))
        images.append(score_image(found, Regions(faces, np.ones(len(faces)), crowds)))
        common = {"image_id": image, "category_id": 1}
        for row, box in enumerate([*faces, *crowds]):
            entry = {"id": len(truths) + 1, "bbox": list(box), "area": box[2] * box[3]}
            truths.append({**common, **entry, "iscrowd": int(row >= len(faces))})
        pairs = zip(boxes, found.scores, strict=True)
        results += [{**common, "bbox": list(box), "score": score} for box, score in pairs]
    coco = COCO()
    coco.dataset = {"images": [{"id": n} for n in range(40)], "categories": [{"id": 1}]}
    coco.dataset |= {"annotations": truths, "info": {}}
    coco.createIndex()
    program = COCOeval(coco, coco.loadRes(results), "bbox")
    program.evaluate()
    program.accumulate()
    expected = program.eval["precision"][:, :, 0, 0, -1].mean(axis=1)
    assert 0.3 < expected[0] < 0.99
    np.testing.assert_allclose(average_precision(images), expected, atol=1e-9)


@pytest.fixture
def score(run_cli, tmp_path):
    def run(found, truth, *options, suffixes=(".txt", ".txt")):
        files = [tmp_path / f"{name}{end}" for name, end in zip("ft", suffixes, strict=True)]
        for file, text in zip(files, (found, truth), strict=True):
            file.write_text(text)
        out = tmp_path / "out"
        result = run_cli("score", files[0], "--truth", files[1], "--out", out, "--force", *options)
        return result.output if result.exit_code else json.loads((out / "report.json").read_text())

    return run


def test_a_circle_against_its_square(score):
    report = score("a\n1\n10 10 80 80 1\n", "a\n1\n40 40 0 50 50 1\n")
    assert report["overall"]["continuous"] == pytest.approx(math.pi / 4, abs=1e-4)
    assert report["shapes"] == {"truth": "ellipses", "detections": "rectangles"}


def test_the_hash_tells_ground_truths_apart_but_not_their_formats(score):
    found = "a\n1\n0 0 9 9 1\n"
    whole, short = (score(found, f"a\n{t}") for t in ("2\n0 0 9 9\n20 0 9 9", "1\n0 0 9 9"))
    table = score(found, "image,x,y,w,h\na,20,0,9,9\na,0,0,9,9\n", suffixes=(".txt", ".csv"))
    assert (whole["faces"], short["faces"]) == (2, 1)
    assert short["hashes"]["truth"] != whole["hashes"]["truth"] == table["hashes"]["truth"]


def test_images_that_only_one_side_lists(score):
    found, face = "a\n1\n0 0 9 9 1\nb\n1\n0 0 9 9 2\n", "\n1\n0 0 9 9\n"
    assert "does not list 1 of the images, such as 'b'" in score(found, f"a{face}")
    assert "none of its images is known" in score(found, f"c{face}")
    report = score(found, "image,x,y,w,h\nA.jpg,0,0,9,9\nc,0,0,9,9\n", suffixes=(".txt", ".csv"))
    assert (report["overall"]["discrete"], report["overall"]["false_positives"]) == (0.5, 1)
    assert len(report["notes"]) == 2


def test_no_detections_at_all(score):
    report = score("image,x,y,width,height,score\n", "a\n1\n0 0 9 9\n", suffixes=(".csv", ".txt"))
    assert report["overall"]["missed"] == 1
    assert report["average_precision"]["mean"] == 0


def test_a_malformed_published_curve_gives_its_line(score, tmp_path):
    (tmp_path / "x-DiscROC.txt").write_text("0.5 10 1\n12 0.4 2\n")
    output = score("a\n0\n", "a\n1\n0 0 9 9\n", "--published", tmp_path / "x-DiscROC.txt")
    assert "x-DiscROC.txt, line 2" in output


@pytest.fixture
def small_fddb(tmp_path):
    (tmp_path / "FDDB-folds").mkdir()
    (tmp_path / "originalPics").mkdir()
    for fold in (1, 2):
        text = f"p{fold}\n1\n20 20 0 30 30 1\n"
        (tmp_path / "FDDB-folds" / f"FDDB-fold-0{fold}-ellipseList.txt").write_text(text)
        Image.new("L", (60, 60)).save(tmp_path / "originalPics" / f"p{fold}.jpg")
    (tmp_path / "found.txt").write_text("p2\n1\n10 10 40 40 0.9\n")
    return "score", tmp_path / "found.txt", "--fddb", tmp_path, "--out", tmp_path / "out"


def test_one_fold_is_scored_alone_and_says_so(run_cli, small_fddb):
    output = run_cli(*small_fddb).output
    assert "Folds used: 2." in output
    assert "100.0% of 1 faces" in output
    assert "50.0% of 2 faces" in run_cli(*small_fddb, "--force", "--fold", 1, "--fold", 2).output


def test_fddb_without_its_photos_is_refused(run_cli, small_fddb, tmp_path):
    (tmp_path / "originalPics" / "p2.jpg").unlink()
    result = run_cli(*small_fddb)
    assert result.exit_code == 2
    assert "the photos are needed" in result.output
    assert not (tmp_path / "out").exists()


def test_the_page_shows_mistakes_and_keeps_names_as_text(score, browser, tmp_path):
    name = "<b>a<b>.png"
    (tmp_path / "photos").mkdir()
    Image.new("L", (90, 90), 99).save(tmp_path / "photos" / name)
    (tmp_path / "$x^$-ContROC.txt").write_text("0.5 1\n")
    options = "--images", tmp_path / "photos", "--published", tmp_path / "$x^$-ContROC.txt"
    score(f"{name}\n2\n70 70 40 40 3\n500 -500 9 9 1\n", f"{name}\n1\n-5 0 30 30\n", *options)
    page = browser.new_page()
    page.goto((tmp_path / "out" / "report.html").as_uri())
    assert name in page.inner_text("#misses")
    assert "score 3" in page.inner_text("#false_alarms")
    assert "$x^$" in page.inner_text("#published")
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4
