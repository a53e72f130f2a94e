"""HALO, NDP.view, ImageJ, CVAT and COCO; and what a file of regions leaves out."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from builders import picture, write_geojson
from hypothesis import given
from hypothesis.extra.numpy import arrays
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi, roiwrite

from eosin_tf import UserError
from eosin_tf.images.grid import bounds_of
from eosin_tf.images.shapes import fill
from eosin_tf.images.source import Source
from eosin_tf.labels import shapes
from eosin_tf.labels.annotations import read_annotations
from eosin_tf.labels.datasets import Reading, find_examples, load_patches
from eosin_tf.labels.patches import cell_centres
from eosin_tf.labels.regions import assign_rois, read_roi

SOURCE = Source.from_array(np.zeros((800, 1000, 3), np.uint8), Path("a.png"), (0.5, 0.5))
REGION, CELL, POINT = [(10, 20), (150, 20), (150, 180)], (100, 40, 116, 56), (130, 90)


def halo_region(points, kind="Polygon", hole=0):
    vertices = "".join(f'<V X="{x}" Y="{y}"/>' for x, y in points)
    return f'<Region Type="{kind}" NegativeROA="{hole}"><Vertices>{vertices}</Vertices></Region>'


def write_halo(path, **layers):
    content = "".join(
        f'<Annotation Name="{name}"><Regions>{"".join(regions)}</Regions></Annotation>'
        for name, regions in layers.items()
    )
    path.write_text(f"<Annotations>{content}</Annotations>")
    return path


def as_halo(path, _size):
    cells = [halo_region([CELL[:2], CELL[2:]], "Ellipse"), halo_region([POINT], "Pin")]
    ruler = halo_region([(0, 0), (9, 9)], "Ruler")
    write_halo(path, Epithelium=[halo_region(REGION), ruler], Eosinophil=cells)


def as_ndpa(path, size, centre=(0, 0)):
    def place(x, y):
        x, y = (np.array([x, y]) - np.array(size) / 2) * 500 + centre
        return f"<x>{x}</x><y>{y}</y>"

    outline = "".join(f"<point>{place(*point)}</point>" for point in REGION)
    drawn = [
        ("Epithelium", "freehand", f"<closed>1</closed><pointlist>{outline}</pointlist>"),
        ("Eosinophil", "circle", f"{place(108, 48)}<radius>4000</radius>"),
        ("Eosinophil", "pin", place(*POINT)),
        ("", "linearmeasure", "<x1>0</x1><y1>0</y1><x2>900</x2><y2>0</y2>"),
    ]
    views = "".join(
        f'<ndpviewstate><title>{title}</title><x>7</x><y>7</y><annotation type="{kind}">{content}'
        "</annotation></ndpviewstate>"
        for title, kind, content in drawn
    )
    path.write_text(f"<annotations>{views}<ndpviewstate/></annotations>")


def selection(points, kind, name=""):
    return replace(ImagejRoi.frompoints(points), roitype=kind, name=name)


def as_imagej(path, _size):
    sides = dict(zip(("left", "top", "right", "bottom"), CELL, strict=True))
    selections = [
        selection(REGION, ROI_TYPE.POLYGON, "Epithelium"),
        ImagejRoi(roitype=ROI_TYPE.OVAL, name="Eosinophil", **sides),
        selection([POINT], ROI_TYPE.POINT, "Eosinophil-1"),
        ImagejRoi(roitype=ROI_TYPE.LINE, x2=50, name="0001-0025"),
        ImagejRoi(roitype=ROI_TYPE.RECT, subtype=ROI_SUBTYPE.TEXT, right=99, bottom=99, text="Hi"),
    ]
    roiwrite(path, selections)


def write_cvat(path, size, images):
    content = "".join(
        f'<image name="{name}" width="{size[0]}" height="{size[1]}">{drawn}</image>'
        for name, drawn in images.items()
    )
    path.write_text(f"<annotations><version>1.1</version>{content}</annotations>")
    return path


def as_cvat(path, size):
    drawn = (
        '<tag label="Good"/><polygon label="Epithelium" points="10,20;150,20;150,180"/>'
        '<ellipse label="Eosinophil" cx="108" cy="48" rx="8" ry="8"/>'
        '<points label="Eosinophil" points="130,90"/>'
    )
    write_cvat(path, size, {"other.png": "", "batch\\A.png": drawn})


def write_coco(path, size, images):
    content = {
        "categories": [{"id": 1, "name": "Epithelium"}, {"id": 2, "name": "Eosinophil"}],
        "images": [
            {"id": name, "file_name": name, "width": size[0], "height": size[1]} for name in images
        ],
        "annotations": [
            {"image_id": name, "category_id": 2} | one for name in images for one in images[name]
        ],
    }
    path.write_text(json.dumps(content))
    return path


def as_coco(path, size):
    outline = shapely.get_coordinates(shapely.Point(108, 48).buffer(8)).ravel().tolist()
    drawn = [
        {"category_id": 1, "segmentation": [np.ravel(REGION).tolist()]},
        {"segmentation": [outline]},
        {"segmentation": [], "keypoints": [*POINT, 2, 0, 0, 0]},
    ]
    write_coco(path, size, {"other.png": [], "a.png": drawn})


WRITERS = {
    "a.annotations": as_halo,
    "a.png.ndpa": as_ndpa,
    "a_RoiSet.zip": as_imagej,
    "annotations.xml": as_cvat,
    "instances_default.json": as_coco,
}


def assert_are_the_drawn_shapes(found):
    assert [shape.label for shape in found] == ["Epithelium", "Eosinophil", "Eosinophil"]
    expected = [shapely.Polygon(REGION), shapely.Point(108, 48).buffer(8), shapely.Point(POINT)]
    assert shapely.hausdorff_distance([shape.geometry for shape in found], expected).max() < 0.1


@pytest.mark.parametrize("name", WRITERS)
def test_every_tool_gives_the_same_shapes_regions_and_labels(tmp_path, name):
    image = picture(tmp_path / "a.png", dpi=(50_800, 50_800))
    WRITERS[name](tmp_path / name, (192, 192))
    source = Source.from_array(np.zeros((192, 192, 3), np.uint8), image, (0.5, 0.5))
    assert_are_the_drawn_shapes(read_annotations(tmp_path / name, source).shapes)
    (assigned,) = assign_rois(tmp_path, [image])
    assert read_roi(assigned, source, 0.5).outline.area == pytest.approx(140 * 160 / 2)
    (patch,) = load_patches(find_examples([tmp_path], Reading())[0], 0.5)
    assert len(cell_centres(patch.labels)) == 2


def test_ndp_view_counts_from_the_centre_of_the_glass(tmp_path):
    centre = (4_876_667, -2_340_000)
    as_ndpa(tmp_path / "a.ndpa", (1000, 800), centre)
    source = replace(SOURCE, centre_nm=centre)
    assert_are_the_drawn_shapes(read_annotations(tmp_path / "a.ndpa", source).shapes)


def corners(low, high):
    return [(low, low), (high, low), (high, high), (low, high)]


def square(low, high):
    return shapely.Polygon(corners(low, high))


def test_an_imagej_composite_has_holes_and_islands(tmp_path):
    path = []
    for ring in (corners(150, 250), corners(0, 400), corners(100, 300)):
        path += [0, *ring[0], *np.ravel([(1, *point) for point in ring[1:]]), 4]
    composite = ImagejRoi(roitype=ROI_TYPE.RECT, right=400, bottom=400, shape_roi_size=len(path))
    replace(composite, multi_coordinates=np.float32(path)).tofile(tmp_path / "a.roi")
    assert read_roi(tmp_path / "a.roi", SOURCE, 0.5).outline.area == 400**2 - 200**2 + 100**2


def test_imagejs_counters_are_classes(tmp_path):
    points = selection([(9, 9), (40, 9), (80, 9)], ROI_TYPE.POINT)
    counters = {"counters": np.uint8([0, 1, 0]), "counter_positions": np.zeros(3, np.uint32)}
    replace(points, **counters).tofile(tmp_path / "a.roi")
    labels = [shape.label for shape in read_annotations(tmp_path / "a.roi").shapes]
    assert labels == ["Counter 0", "Counter 0", "Counter 1"]


def runs_of(values):
    changes = np.flatnonzero(np.diff(values, prepend=False))
    return np.diff([0, *changes, len(values)]).tolist()


def mask_in(path, like):
    return fill([shape.geometry for shape in read_annotations(path).shapes], bounds_of(like))


@given(arrays(bool, (5, 7)))
def test_masks_in_runs_keep_their_pixels(tmp_path_factory, mask):
    folder = tmp_path_factory.mktemp("runs")
    in_columns = {"segmentation": {"size": [5, 7], "counts": runs_of(mask.T.ravel())}}
    coco = write_coco(folder / "a.json", (7, 5), {"a": [in_columns]})
    in_rows = str(runs_of(mask.ravel()))[1:-1]
    drawn = f'<mask label="eos" rle="{in_rows}" left="2" top="0" width="7" height="5"/>'
    cvat = write_cvat(folder / "a.xml", (9, 5), {"a": drawn})
    np.testing.assert_array_equal(mask_in(coco, mask), mask)
    np.testing.assert_array_equal(mask_in(cvat, np.empty((5, 9)))[:, 2:], mask)


def test_cocos_packed_runs(tmp_path):
    y, x = np.indices((60, 50))
    disc = np.hypot(x - 30, y - 20) < 6
    packed = {
        "segmentation": {"size": [60, 50], "counts": "]_17d12N2O000000000001N2Nhi0"}
    }  # By pycocotools.
    path = write_coco(tmp_path / "a.json", (50, 60), {"a": [packed]})
    np.testing.assert_array_equal(mask_in(path, disc), disc)


def test_a_turned_cvat_box_turns_clockwise(tmp_path):
    drawn = '<box label="a" xtl="0" ytl="90" xbr="200" ybr="110" rotation="45"/>'
    (box,) = read_annotations(write_cvat(tmp_path / "a.xml", (0, 0), {"a": drawn})).shapes
    assert box.geometry.contains(shapely.Point(160, 160))


def test_one_file_outlines_many_images_and_tells_namesakes_apart(tmp_path):
    images = [tmp_path / name for name in ("P1/a.png", "P2/a.png", "b.png")]
    listed = {"P2/a.png": [{"bbox": [0, 0, 200, 200]}], "P1/a.png": [{"bbox": [0, 0, 100, 100]}]}
    path = write_coco(tmp_path / "all.json", (1000, 800), listed)
    first, second, unlisted = assign_rois(path, images)
    assert first == second == path and isinstance(unlisted, UserError)
    areas = [read_roi(path, replace(SOURCE, path=image), 0.5).outline.area for image in images[:2]]
    assert areas == [100**2, 200**2]


def other_archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("annotations.xml", "")


@pytest.mark.parametrize(
    ("name", "write", "change", "cause"),
    [
        ("a.json", lambda path: as_coco(path, (500, 400)), {}, "drawn on 500 × 400"),
        ("a.xml", lambda path: as_cvat(path, (0, 0)), {"path": Path("c.png")}, "0 are named c.png"),
        ("a.ndpa", lambda path: as_ndpa(path, (9, 9)), {"pixel_size": None}, "NDP.view"),
        ("a.annotations", lambda path: as_halo(path, None), {"origin": (5, 5)}, "HALO may"),
        ("a.zip", lambda path: as_imagej(path, None), {"is_turned": True}, "EXIF rotation"),
        ("a.zip", other_archive, {}, "unpack it"),
    ],
)
def test_shapes_that_cannot_be_placed_are_refused(tmp_path, name, write, change, cause):
    write(tmp_path / name)
    with pytest.raises(UserError, match=cause):
        read_annotations(tmp_path / name, replace(SOURCE, **change))


def test_an_archive_is_held_to_the_limit_by_what_it_unpacks_to(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.roi", bytes(10_000))
    monkeypatch.setattr(shapes, "MAX_ANNOTATION_BYTES", 5000)
    with pytest.raises(UserError, match="past the limit"):
        read_annotations(tmp_path / "a.zip")


def test_another_archive_beside_an_image_is_no_label(photo):
    write_geojson(photo.with_suffix(".geojson"), (shapely.Point(9, 9), "eos"))
    other_archive(photo.with_suffix(".zip"))
    assert len(find_examples([photo.parent], Reading(0.5))) == 1


def area_counted(tmp_path, *drawn):
    return read_roi(write_geojson(tmp_path / "a.geojson", *drawn), SOURCE, 0.5).outline.area


@pytest.mark.parametrize(
    "name",
    [
        *("Not squamous", "non-squamous", "Connective tissue", "Lamina propria", "Stroma_2"),
        *("Artefact*", "Anything*", "Artifacts", "Tissue fold", "Exclusion", "Epithelium: Blurred"),
    ],
)
def test_what_is_classed_as_no_place_to_count_is_left_out(tmp_path, name):
    drawn = [(square(0, 400), "Squamous epithelium"), (square(300, 700), name)]
    assert area_counted(tmp_path, *drawn) == 400**2 - 100**2


@pytest.mark.parametrize("name", ["Region*", "Distal", "Penultimate level", "Epithelium, no folds"])
def test_other_classes_count(tmp_path, name):
    drawn = [(square(0, 400), "Squamous epithelium"), (square(500, 700), name)]
    assert area_counted(tmp_path, *drawn) == 400**2 + 200**2


def test_cells_of_other_tissue_cut_no_holes(tmp_path):
    assert area_counted(tmp_path, (square(0, 400), None), (square(9, 29), "Stroma")) == 400**2


def test_other_tissue_counts_where_nothing_else_is_drawn(tmp_path):
    assert area_counted(tmp_path, (square(0, 400), "Lamina propria")) == 400**2


@pytest.mark.parametrize(
    ("drawn", "cause"),
    [
        ([(square(0, 400), "Not squamous")], r"only areas to leave out \(Not squamous\)"),
        ([(square(0, 400), "Stroma"), (square(100, 200), "Epithelium")], "within one of Stroma"),
    ],
)
def test_regions_that_leave_doubt_are_refused(tmp_path, drawn, cause):
    with pytest.raises(UserError, match=cause):
        area_counted(tmp_path, *drawn)


OUTER, ISLAND = corners(0, 800), corners(300, 500)


@pytest.mark.parametrize("margin", [10, 200], ids=["wide", "narrow"])
@pytest.mark.parametrize("layers", ["aaa", "aba", "abb", "aab", "abc"])
def test_an_island_in_a_hole_stays_in_any_layers(tmp_path, layers, margin):
    hole = halo_region(corners(margin, 800 - margin), hole=1)
    by_layer = {name: [] for name in layers}
    for name, region in zip(layers, [halo_region(OUTER), hole, halo_region(ISLAND)], strict=True):
        by_layer[name].append(region)
    outline = read_roi(write_halo(tmp_path / "a.annotations", **by_layer), SOURCE, 0.5).outline
    assert outline.area == 800**2 - (800 - 2 * margin) ** 2 + 200**2


@pytest.mark.parametrize(
    "drawn",
    [
        [(shapely.Polygon(OUTER, [corners(200, 600), ISLAND]), None)],
        [(square(0, 800), "Distal"), (square(200, 600), "Ignore*"), (square(300, 500), "Distal")],
    ],
    ids=["third ring", "in an ignored area"],
)
def test_an_island_stays_in_geojson(tmp_path, drawn):
    assert area_counted(tmp_path, *drawn) == 800**2 - 400**2 + 200**2


def test_an_ignored_area_takes_whole_fragments_and_zones_with_it(tmp_path):
    fragments = [(square(0, 400) | square(500, 600), "Epithelium"), (square(120, 200), "Zone")]
    ignored = [(square(480, 620), "Ignore*"), (square(100, 220), "Ignore*")]
    assert area_counted(tmp_path, *fragments, *ignored) == 400**2 - 120**2
