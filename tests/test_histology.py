"""The measures beyond the peak."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from builders import GLASS, rows_of, write_geojson, write_svs
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from reviews import MPP, WEST, Spot, built_result, decide, draw, table, write_review
from scipy.sparse.csgraph import connected_components
from trials import study_of

import eosin_tf
from eosin_tf.counting.clusters import TOUCHING_UM, largest_cluster
from eosin_tf.counting.eoehss import score_features
from eosin_tf.counting.histology import with_histology
from eosin_tf.counting.search import distances
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.labels.datasets import Reading, find_examples, load_tissue_patches
from eosin_tf.labels.patches import EPITHELIUM
from eosin_tf.result.histology import TissueSamples
from eosin_tf.result_files.saving import save_result
from tools.simulated_histology import share_study


def measured_result(root, path="a.png", spots=(), gap=1.0):
    """Its epithelium ends at x = 1050, and each spot's cells lie `gap` times as far apart."""
    result = built_result(root, path, spots)
    x, y = np.mgrid[62:1550:25, 62:550:25].reshape(2, -1)
    samples = TissueSamples(np.column_stack([x, y]) * MPP, np.where(x < 1050, 9.0, -9.0))
    centre = np.array(spots[0].centre) * MPP
    points = centre + (result.replicates.points - centre) * gap
    result = replace(
        result,
        replicates=replace(result.replicates, points=points),
        tissue_samples=samples,
    )
    result = with_histology(result, result.review_of([]))
    save_result(result, root / "out" / path.removesuffix(".png"), maps=False, has_index=True)
    return result


@given(st.integers(0, 10**6), st.integers(0, 40))
def test_the_largest_cluster_is_that_of_a_plain_search(seed, size):
    random = np.random.default_rng(seed)
    points, is_cell = random.uniform(0, 60, (size, 2)), random.random((size, 5)) < 0.7
    for found, chosen in zip(largest_cluster(points, is_cell), is_cell.T, strict=True):
        _, labels = connected_components(distances(points[chosen], points[chosen]) <= TOUCHING_UM)
        assert found == np.bincount(labels, minlength=1).max()


def test_touching_cells_are_an_abscess_and_as_many_apart_are_none(tmp_path):
    spots = [Spot(WEST, 12, 0.999)]
    touching = measured_result(tmp_path, "a.png", spots, gap=0.4).findings
    apart = measured_result(tmp_path, "b.png", spots).findings
    assert touching.histology.largest_abscess.value == touching.abscesses[0].cells == 12
    assert shapely.box(*touching.abscesses[0].bounds).contains(shapely.Point(WEST))
    assert touching.eoehss.abscesses.grade[2] > 0.95
    assert apart.histology.largest_abscess.interval == (1, 1) and not apart.abscesses


def test_the_share_with_15_or_more_covers_the_truth():
    found = share_study(12)
    assert found.mean_error < 0.05 and found.coverage >= 0.75


def test_grades_change_at_their_limits():
    measured = {
        "largest_abscess": np.array([3, 4, 9, 10, 20, 21, 21, 21]),
        "share_at_least_15": np.array([0, 0.01, 0.5, 0.7]),
    }
    scores = score_features(np.array([0, 14, 15, 59, 60]), measured)
    assert scores.inflammation.grade == [0.2, 0.2, 0.4, 0.2]
    assert scores.inflammation.stage == [0.25] * 4
    assert scores.abscesses.grade == [0.125, 0.25, 0.25, 0.375]
    assert "basal zone hyperplasia" in scores.not_measured and len(scores.not_measured) == 6


def test_decisions_count_in_every_measure(tmp_path):
    spots = [Spot(WEST, 20, 0.999)]
    result = measured_result(tmp_path, spots=spots, gap=0.4)
    before = result.findings.histology
    assert before.share_at_least_15.value > 0.2
    assert before.largest_abscess.value == 20

    places = (result.replicates.points / MPP).tolist()
    decisions = [
        decide(places[2:], "rejected"),
        draw("excluded", shapely.box(0, 425, 1600, 600)),
    ]
    write_review(tmp_path / "out/a/a.review.geojson", result, *decisions)
    after = eosin_tf.load_result(tmp_path / "out/a").reviewed_histology()
    assert after.share_at_least_15.value == 0 and after.largest_abscess.value < 3
    (row,) = table(tmp_path / "out")
    assert (row["largest_abscess"], row["reviewed_share_at_least_15"]) == ("20", "0.0")
    assert f'"largest_abscess">{after.largest_abscess.value}<' in (
        (tmp_path / "out/a/report.html").read_text()
    )


def test_a_study_gives_each_measures_change(tmp_path):
    measured_result(tmp_path, "a.png", [Spot(WEST, 20, 0.999)], gap=0.4)
    measured_result(tmp_path, "b.png", [Spot(WEST, 5, 0.999)], gap=0.4)
    (tmp_path / "out").rename(tmp_path / "results")
    study_of(tmp_path, "name,patient,visit\na,P1,baseline\nb,P1,week 12")
    changes = {row["measure"]: row for row in rows_of(tmp_path / "out/histology.csv")}
    assert float(changes["largest_abscess"]["change"]) == -15
    assert "Cells in the largest cluster" in (tmp_path / "out/study.html").read_text()


def test_predict_measures_the_epithelium_and_nothing_else(tmp_path):
    pixels = np.full((1280, 1280, 3), GLASS, np.uint8)
    pixels[200:1000, 200:1000] = synthetic_tissue(800, 40, 1)[0]
    slide = write_svs(tmp_path / "a.svs", pixels)
    (summary,) = eosin_tf.predict(slide, out=tmp_path / "out")
    histology = summary["histology"]
    assert all(set(entry) == {"value", "interval"} for entry in histology.values())
    share = histology["share_at_least_15"]["value"]
    assert share == pytest.approx(summary["peak"]["tissue_share_at_least_15"], abs=0.05)
    assert histology["largest_abscess"]["value"] < 4
    assert sum(summary["eoehss"]["inflammation"]["grade"]) == pytest.approx(1, abs=0.01)
    assert eosin_tf.analyse(slide, model="paper", samples=1).summary["histology"] is None
    assert eosin_tf.analyse(pixels[:150], mpp=0.5).summary["histology"] is None


def test_the_basal_zone_is_a_kind_of_epithelium(tmp_path):
    """For `train` and for `--roi`."""
    image = tmp_path / "data/a.png"
    image.parent.mkdir()
    Image.fromarray(synthetic_tissue(512, 9)[0]).save(image)
    shapes = [
        (shapely.box(0, 128, 512, 512), "Squamous epithelium"),
        (shapely.box(0, 0, 512, 128), "Basal zone"),
    ]
    labels = write_geojson(tmp_path / "data/a.geojson", *shapes)
    (example,) = find_examples([image.parent], Reading(mpp=0.5))
    assert example.marks_tissue and not example.marks_cells
    (patch,) = load_tissue_patches(example, 1.0)
    assert (patch.labels == EPITHELIUM).all()
    counted = eosin_tf.analyse(image, mpp=0.5, roi=labels).findings.cells
    assert counted.detected == 9
