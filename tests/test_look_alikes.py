"""What keeps a count right in other tissue and in other labs, or says that it may be wrong."""

from dataclasses import replace

import numpy as np
import pytest
from builders import GLASS, scored_candidates
from hypothesis import given
from hypothesis import strategies as st

import eosin_tf
from eosin_tf.counting.image_count import count_image
from eosin_tf.counting.probabilities import cell_probabilities
from eosin_tf.detection.crowding import with_crowding
from eosin_tf.detection.proposals import Proposals, without_twins
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.scan import scan_array
from eosin_tf.detection.second_look import cut_crops
from eosin_tf.detection.whitening import Surroundings
from eosin_tf.detection.widened_maps import WidenedMaps
from eosin_tf.images.grid import Box
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.inference.networks import load_networks
from eosin_tf.training.augment import jpeg, sharpen, weaken_a_dye
from eosin_tf.training.foreign import make_foreign
from tools.spoiling import changed, focus_and_compression, light_and_stain

INFLAMED = synthetic_tissue(512, 30)[0]
CHANGES = light_and_stain() | focus_and_compression()


@pytest.fixture(scope="module")
def healthy(model):
    return scan_array(synthetic_tissue(512, 0)[0], 0.5, load_networks(model), Sampling())


def scattered(scores, scan):
    centres = np.random.default_rng(0).uniform(100, 400, (len(scores), 2))
    return with_crowding(scored_candidates(scores, centres), scan.tissue)


@given(st.floats(0.01, 0.99), st.lists(st.floats(0.01, 0.75), max_size=80))
def test_doubtful_neighbours_never_raise_a_cells_odds(model, healthy, own, neighbours):
    alone, among = (scattered([own, *others], healthy)[:1] for others in ([], neighbours))
    before, after = (cell_probabilities(model.calibration, one)[0] for one in (alone, among))
    assert after <= before + 1e-9


def test_plain_cells_count_the_same_however_few_or_many(model, healthy):
    def probability(cells):
        rows, columns = np.divmod(np.arange(cells), 4)
        centres = 64.0 + 128 * np.column_stack([columns, rows])
        candidates = with_crowding(scored_candidates([0.97] * cells, centres), healthy.tissue)
        return cell_probabilities(model.calibration, candidates)

    few = np.concatenate([probability(cells) for cells in (1, 3, 8)])
    many = cell_probabilities(model.calibration, scattered([0.97] * 100, healthy))
    assert few.min() > 0.9 and np.ptp([*few, *many]) < 0.01


def test_many_real_cells_excuse_many_doubtful_ones(model, healthy):
    alone, among_cells = (scattered([0.6] * 120 + [0.9] * cells, healthy) for cells in (0, 25))
    assert np.median(alone.crowding[:120]) > 1 and np.median(among_cells.crowding[:120]) == 0


def test_of_two_peaks_on_one_cell_the_likelier_stays():
    peaks = np.array([[20, 20], [30, 20], [60, 20], [74, 20]])
    proposals = Proposals(peaks, np.ones((4, 16)), np.ones(4), np.ones((4, 1)))
    kept = without_twins(proposals, np.array([1.0, 2.0, 1.0, 2.0]))
    assert kept.peaks.tolist() == peaks[1:].tolist()


def test_a_crowd_of_look_alikes_is_discounted_named_and_allowed_for(model, healthy):
    crowd = replace(healthy, candidates=scattered([0.68] * 120, healthy))
    counted = count_image(crowd, model, 0)
    total, (warning,) = counted.total(), counted.warnings
    assert total.count < 6 and total.interval[1] >= 15
    assert warning.reason == "look_alikes" and warning.places == ((0, 0, 512, 512),)


def test_whitening_cancels_the_strength_of_the_stain():
    centres = np.array([[100, 100], [300, 400]])

    def whitened(image):
        surroundings = Surroundings.measure(image, np.ones((1, 1), bool))
        return surroundings.whiten(cut_crops(image, centres), centres)

    usual, faded = whitened(INFLAMED), whitened(changed(INFLAMED, CHANGES["Density × 0.3"]))
    assert usual.std() > 0.5 and (usual - faded).std() < 0.25 * usual.std()


@pytest.mark.parametrize(
    ("pixels", "reason"),
    [
        (changed(INFLAMED, CHANGES["Blur of σ 2 µm, then JPEG 75"]), "blurred"),
        (changed(INFLAMED, CHANGES["Blur of σ 1 µm, then noise"]), "blurred"),
        (sharpen(INFLAMED, 1.5, 8), "sharpened"),
        (jpeg(INFLAMED, 30), "compressed"),
        (weaken_a_dye(INFLAMED, np.array([1, 0.1])), "weak_stain"),
        (changed(INFLAMED, CHANGES["PAS × 2 in eosin's place"]), "not_h_and_e"),
        (INFLAMED[..., ::-1], "channel_order"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_spoilt_picture_loses_trust_for_the_right_reason(pixels, reason):
    found = eosin_tf.analyse(pixels, 0.5).findings
    assert not found.trusted and found.warnings[0].reason == reason


def test_compression_is_found_at_another_pixel_size():
    found = eosin_tf.analyse(jpeg(INFLAMED, 30), 0.46).findings
    assert "compressed" in [warning.reason for warning in found.warnings]


def test_a_warning_says_where():
    pixels = synthetic_tissue(1280, 0)[0]
    pixels[:, 768:] = changed(pixels[:, 768:], CHANGES["Blur of σ 2 µm"])
    (warning,) = eosin_tf.analyse(pixels, 0.5).findings.warnings
    ((left, top, right, bottom),) = warning.places
    assert (top, right, bottom) == (0, 1280, 1280) and 640 <= left <= 896


@pytest.mark.parametrize(
    ("left", "reasons"), [(960, ["covered"]), (0, [])], ids=["across", "beside"]
)
def test_dirt_covers_tissue_only_between_tissue(left, reasons):
    pixels = np.full((1792, 2304, 3), GLASS, np.uint8)
    pixels[256:1536, 512:1792] = np.tile(synthetic_tissue(640, 0)[0], (2, 2, 1))
    pixels[:, left : left + 320] = 60
    assert [one.reason for one in eosin_tf.analyse(pixels, 0.5).findings.warnings] == reasons


def test_doubt_is_higher_on_foreign_matter_than_on_tissue():
    random = np.random.default_rng(1)
    tissue = eosin_tf.analyse(INFLAMED, 0.5)
    foreign = [eosin_tf.analyse(make_foreign(INFLAMED, random), 0.5) for _ in range(6)]
    in_maps = [result.maps["epistemic"].mean() for result in foreign]
    in_cells = [cell.epistemic for result in foreign for cell in result.cells]
    assert np.median(in_maps) > 2 * tissue.maps["epistemic"].mean()
    assert np.median(in_cells) > 2 * np.median([cell.epistemic for cell in tissue.cells])


@given(st.integers(-40, 500), st.integers(-40, 500), st.integers(1, 300), st.integers(1, 300))
def test_widened_maps_differ_only_in_alien_blocks(healthy, left, top, width, height):
    is_alien = np.eye(4, dtype=bool)
    maps, whole = WidenedMaps(healthy.maps, is_alien, 5), healthy.view.bounds
    epistemic, in_alien = maps.read(whole, "epistemic"), is_alien.repeat(128, 0).repeat(128, 1)
    assert epistemic[in_alien].min() > 0.1
    assert (epistemic == healthy.maps.read(whole, "epistemic"))[~in_alien].all()
    box = Box(left, top, left + width, top + height)
    expected = np.pad(epistemic, (40, 300))[box.moved(40, 40).slices]
    np.testing.assert_array_equal(maps.read(box, "epistemic"), expected)
