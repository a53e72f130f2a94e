import gzip
import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
from builders import labelled_folder, picture, write_geojson
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from eosin_tf import UserError
from eosin_tf.images.grid import Box
from eosin_tf.images.source import Source
from eosin_tf.labels.annotations import read_annotations
from eosin_tf.labels.datasets import Reading, find_examples, load_patches, load_tissue_patches
from eosin_tf.labels.markup import interpret, rasterise
from eosin_tf.labels.metadata import read_metadata
from eosin_tf.labels.patches import UNKNOWN, UNOUTLINED, cell_centres
from eosin_tf.labels.regions import read_roi
from eosin_tf.labels.shapes import Annotations, Shape

POINTS = st.lists(
    st.tuples(st.integers(0, 299), st.integers(0, 299)), min_size=3, max_size=12, unique=True
)

SOURCE = Source.from_array(np.zeros((1000, 1000, 3), np.uint8))


def region(points, **attributes):
    vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in points)
    named = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    return f"<Region {named}><Vertices>{vertices}</Vertices></Region>"


def imagescope(*regions):
    return (
        "<Annotations><Annotation "
        f'Name="eos"><Regions>{"".join(regions)}</Regions></Annotation></Annotations>'
    )


@given(POINTS)
def test_three_formats_give_the_same_valid_shapes(tmp_path_factory, points):
    folder = tmp_path_factory.mktemp("shapes")
    coordinates = "".join(f'<Coordinate X="{x},0" Y="{y}"/>' for x, y in points)
    (folder / "asap.xml").write_text(
        '<ASAP_Annotations><Annotation Type="Polygon" '
        f'PartOfGroup="eos">{coordinates}</Annotation></ASAP_Annotations>'
    )
    (folder / "scope.xml").write_text(imagescope(region(points, Type=0)))
    write_geojson(folder / "qupath.json", (shapely.Polygon(points), "eos"))
    asap, qupath, scope = (read_annotations(path).shapes for path in sorted(folder.iterdir()))
    assert all(
        a.geometry.equals(b.geometry) and a == c
        for a, b, c in zip(asap, scope, qupath, strict=True)
    )
    assert all(shape.geometry.is_valid and shape.label == "eos" for shape in asap)


def test_imagescope_ellipses_holes_and_origin(tmp_path):
    (tmp_path / "a.xml").write_text(
        imagescope(
            region([(0, 0), (100, 40)], Type=2), region([(45, 15), (55, 25)], Type=1, NegativeROA=1)
        )
    )
    (shape,) = read_annotations(tmp_path / "a.xml", replace(SOURCE, origin=(10, 0))).shapes
    assert shape.geometry.area == pytest.approx(np.pi * 50 * 20 - 100, rel=0.01)
    assert shape.geometry.bounds == pytest.approx((-10, 0, 90, 40))


def test_entities_are_refused(tmp_path):
    (tmp_path / "own.txt").write_text("x")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "own.txt").as_uri()}">]>'
    (tmp_path / "a.xml").write_text(entity + "<Annotations>&e;</Annotations>")
    with pytest.raises(UserError, match="Entities"):
        read_annotations(tmp_path / "a.xml")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"features": [], "eosin_tf": {"format_version": 99}}, "later release"),
        ({"version": "5.4.1", "shapes": []}, "not GeoJSON.*QuPath GeoJSON, ImageScope XML"),
        ([{"image_id": 1}], "not GeoJSON"),
    ],
    ids=["later", "LabelMe", "COCO"],
)
def test_other_json_is_refused(tmp_path, content, cause):
    (tmp_path / "a.json").write_text(json.dumps(content))
    with pytest.raises(UserError, match=cause):
        read_annotations(tmp_path / "a.json")


def test_real_annotations(real_data):
    shapes = {
        path.name: read_annotations(path).shapes
        for path in (real_data / "annotations").iterdir()
        if path.suffix != ".tif"
    }
    assert len(shapes) == 15
    assert {name for name, found in shapes.items() if not found} == {
        "qupath-line.json",
        "qupath-polyline.json",
    }
    assert (len(shapes["asap-pointset.xml"]), len(shapes["qupath-multipoint.json"])) == (5, 3)
    assert len(shapes["TCGA-AO-A0J2-01A-01-BSA.xml"]) == 356


def test_only_annotated_regions_are_background(tmp_path):
    picture(tmp_path / "a.png", 256)
    write_geojson(
        tmp_path / "a.geojson",
        (shapely.box(0, 0, 200, 256), None),
        (shapely.Point(50, 50), "Eosinophil"),
        (shapely.Point(100, 50).buffer(8), "Neutrophil"),
        (shapely.Point(100, 100).buffer(8), "Undecided"),
    )
    (patch,) = load_patches(find_examples([tmp_path], Reading(0.5))[0], 0.5)
    assert cell_centres(patch.labels).tolist() == [[50, 50]]
    assert patch.labels[50, [59, 70, 100, 210]].tolist() == [UNOUTLINED, 0, 0, UNKNOWN]
    assert patch.labels[100, 100] == UNKNOWN


def test_other_classes_need_a_label():
    notes = Annotations(
        "a", [Shape(shapely.Point(5, 5), "pink"), Shape(shapely.Point(50, 5), "blue")]
    )
    with pytest.raises(UserError, match="blue, pink.*--label"):
        interpret(notes, Box(0, 0, 99, 99), 0.5, None, False)
    markup = interpret(notes, Box(0, 0, 99, 99), 0.5, "Pink", False)
    assert (len(markup.cells), markup.complete) == (1, False)
    with pytest.raises(UserError, match="outside the image"):
        interpret(notes, Box(0, 0, 9, 9), 0.5, "pink", False)


@given(POINTS, st.integers(40, 400))
def test_each_cell_counts_once_however_a_region_is_cut(points, side):
    cells = [
        Shape(shapely.Point(x, y), "eos")
        for x, y in {(x // 20 * 20 + 10, y // 20 * 20 + 10) for x, y in points}
    ]
    markup = interpret(Annotations("a", cells), Box(0, 0, 300, 300), 0.5, None, True)
    patches = rasterise(markup, Box(0, 0, 300, 300), 1, side, 16)
    numbers = [(len(cell_centres(labels)), len(marks)) for _, labels, marks in patches]
    assert np.sum(numbers, 0).tolist() == [len(cells)] * 2


@pytest.mark.parametrize(
    "text",
    [
        "name,group,mpp\na,p,0.5\n",
        "\ufeffName;Group;MPP\r\nA.PNG;p;0,5\r\n;;\r\n",
        "sep=;\nMy cases\n\n name ; group ;mpp;\na ; p; 0.50;\n",
        'mpp\tname\tgroup\n"0.5"\t"a"\t"p"',
    ],
)
def test_metadata_from_spreadsheets(tmp_path, text):
    (tmp_path / "metadata.csv").write_bytes(text.encode())
    assert read_metadata(tmp_path / "metadata.csv", ["images/a.png"]) == {
        "images/a.png": {"group": "p", "mpp": "0.5"}
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,mpp\na,0,5", "more values"),
        ("name,mpp\na,20x", "line 2"),
        ("name,group\na,p\na,q", "another row"),
        ("id\na", "'name'"),
        ("name,group\nb,p", "fits 2 images"),
    ],
)
def test_ambiguous_metadata(tmp_path, text, cause):
    (tmp_path / "metadata.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_metadata(tmp_path / "metadata.csv", ["a.png", "x/b.png", "y/b.png"])


def test_loose_names_pair_and_stray_files_are_ignored(tmp_path):
    labelled_folder(tmp_path, 2)
    (tmp_path / "masks/case0.png").rename(tmp_path / "masks/CASE0_mask.PNG")
    for stray in ("images/._case0.png", "images/Thumbs.db", "masks/.DS_Store", "notes.json"):
        (tmp_path / stray).write_text("x")
    assert [(e.name, e.group) for e in find_examples([tmp_path], Reading())] == [
        ("case0", "patient0"),
        ("case1", "patient0"),
    ]


def test_every_problem_is_listed_at_once(tmp_path):
    labelled_folder(tmp_path, 4)
    (tmp_path / "masks/case0.png").unlink()
    (tmp_path / "images/case1.png").unlink()
    picture(tmp_path / "images/case2.png", 100)
    with pytest.raises(UserError) as error:
        find_examples([tmp_path], Reading())
    for cause in ("case0.png: has no mask", "case1.png: no image", "case2.png: is 128 × 128"):
        assert cause in str(error.value)


def cells_of(path):
    return len(interpret(read_annotations(path), SOURCE.bounds, 0.5, None, True).cells)


def layer(attributes, *regions, name=""):
    content = f"<Attributes>{attributes}</Attributes><Regions>{''.join(regions)}</Regions>"
    return f'<Annotation Name="{name}">{content}</Annotation>'


def oval(x, **attributes):
    return region([(x, 0), (x + 16, 16)], Type=2, **attributes)


@pytest.mark.parametrize(
    "layers",
    [
        layer('<Attribute Name="Eosinophil" Value=""/>', oval(0), oval(40))
        + layer('<Attribute Name="Epithelial" Value=""/>', oval(80)),
        layer('<Attribute Name="Description" Value="eos"/>', oval(0), oval(40))
        + layer("", oval(80), name="Other"),
        layer(
            "",
            oval(0, Text="Eosinophil"),
            oval(40, Text="eos"),
            oval(80, Text="Mitosis"),
            name="Reader 1",
        ),
        layer("", oval(0, Text="1"), oval(40), oval(80, Text="Neutrophil"), name="Eosinophils"),
    ],
    ids=["attribute", "description", "text", "text over layer"],
)
def test_imagescope_classes(tmp_path, layers):
    (tmp_path / "a.xml").write_text(f"<Annotations>{layers}</Annotations>")
    assert cells_of(tmp_path / "a.xml") == 2


def square(low, high, **attributes):
    return region([(low, low), (high, low), (high, high), (low, high)], Type=0, **attributes)


STROKES = [
    [(0, 200), (0, 0), (200, 0)],
    [(201, 1), (400, 0), (400, 200)],
    [(1, 201), (0, 400), (400, 400), (400, 201)],
]


@pytest.mark.parametrize(
    ("document", "area"),
    [
        (imagescope(*(region(points, Type=0) for points in STROKES)), 400**2),
        (
            imagescope(square(0, 400), square(100, 300, NegativeROA=1), square(150, 250)),
            400**2 - 200**2 + 100**2,
        ),
        (
            f"<Annotations>{layer('', square(0, 400))}"
            f"{layer('', square(0, 100, NegativeROA=1))}</Annotations>",
            400**2 - 100**2,
        ),
    ],
    ids=["strokes", "region in a hole", "hole in another layer"],
)
def test_imagescope_regions(tmp_path, document, area):
    (tmp_path / "a.xml").write_text(document)
    assert read_roi(tmp_path / "a.xml", SOURCE, 0.5).outline.area == pytest.approx(area, rel=0.01)


def test_imagescope_on_leica_is_refused(tmp_path):
    (tmp_path / "a.xml").write_text(imagescope(square(0, 400)))
    with pytest.raises(UserError, match="Leica"):
        read_annotations(tmp_path / "a.xml", replace(SOURCE, vendor="leica"))


@pytest.mark.parametrize(
    "classification",
    [
        {"names": ["Immune cells", "Eosinophil"]},
        "Immune cells: Eosinophil",
        {"name": "Positive", "parentClass": {"name": "Eosinophil"}},
        "{'name': 'Eosinophil', 'color': [1, 2, 3]}",
    ],
)
def test_qupath_classes_in_a_gzipped_file(tmp_path, classification):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [x, 9]},
            "properties": {"classification": name},
        }
        for x, name in ((9, classification), (50, "Stroma"))
    ]
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(json.dumps(features).encode()))
    assert cells_of(tmp_path / "a.geojson.gz") == 1


def disc(x, radius=8):
    return shapely.Point(x, 50).buffer(radius)


@pytest.mark.parametrize(
    ("parts", "cells"),
    [
        ([disc(50), disc(60, 1)], 1),
        ([disc(50, 5), disc(62, 5)], 1),
        ([disc(50 + 30 * n) for n in range(25)], 25),
    ],
    ids=["speck", "two lobes", "many whole cells"],
)
def test_cells_in_one_multipolygon(tmp_path, parts, cells):
    assert (
        cells_of(write_geojson(tmp_path / "a.geojson", (shapely.MultiPolygon(parts), "eos")))
        == cells
    )


BIG, SMALL = shapely.box(0, 0, 400, 400), shapely.box(500, 0, 520, 20)


@pytest.mark.parametrize(
    ("shapes", "area"),
    [
        ([(BIG | SMALL, None)], 400**2 + 400),
        ([(BIG, None), (shapely.box(9, 9, 29, 29), "Ignore*")], 400**2 - 400),
        ([(shapely.LineString(BIG.exterior.coords), None)], 400**2),
    ],
    ids=["small part", "small Ignore", "closed line"],
)
def test_qupath_regions(tmp_path, shapes, area):
    assert (
        read_roi(write_geojson(tmp_path / "a.geojson", *shapes), SOURCE, 0.5).outline.area == area
    )


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ([(BIG, None), (shapely.LineString([(0, 0), (300, 0), (300, 300)]), None)], "open lines"),
        ([(shapely.box(900, 900, 3000, 3000), None)], "mostly outside"),
        ([(SMALL, None)], "no region"),
    ],
)
def test_doubtful_regions_are_refused(tmp_path, shapes, cause):
    with pytest.raises(UserError, match=cause):
        read_roi(write_geojson(tmp_path / "a.geojson", *shapes), SOURCE, 0.5)


def test_a_ruler_is_passed_over_aloud(tmp_path, caplog):
    path = write_geojson(
        tmp_path / "a.geojson", (BIG, None), (shapely.LineString([(0, 0), (90, 0)]), None)
    )
    read_roi(path, SOURCE, 0.5)
    assert "1 lines mark no area" in caplog.text


@pytest.mark.parametrize(
    "name", ["a_masks.tif", "a_cp_masks.png", "a-labels.tif", "a - Labels.tif"]
)
def test_masks_pair_by_their_tools_endings(tmp_path, name):
    picture(tmp_path / "a.png")
    picture(tmp_path / "a_flows.tif")
    mask = np.zeros((192, 192), np.uint8)
    mask[9:25, 9:25] = 1
    Image.fromarray(mask).save(tmp_path / name)
    (example,) = find_examples([tmp_path], Reading(0.5))
    assert example.labels.name == name


def test_namesakes_pair_by_their_folders_and_metadata_by_path(tmp_path):
    for patient in ("P1", "P2"):
        picture(tmp_path / patient / "L1.png")
        write_geojson(tmp_path / patient / "L1.geojson", (shapely.Point(9, 9), "eos"))
    (tmp_path / "metadata.csv").write_text("name,group\nP2\\L1.png,second\np1/L1,first")
    found = [
        (e.name, e.labels.parent.name, e.group) for e in find_examples([tmp_path], Reading(0.5))
    ]
    assert found == [("P1/L1.png", "P1", "first"), ("P2/L1.png", "P2", "second")]


def test_outlines_of_epithelium_alone_say_nothing_about_cells(tmp_path):
    picture(tmp_path / "a.png", 256)
    write_geojson(tmp_path / "a.geojson", (shapely.box(0, 0, 128, 256), "Squamous epithelium"))
    (example,) = find_examples([tmp_path], Reading(0.5, complete=True))
    (patch,) = load_tissue_patches(example, 1.0)
    assert (example.marks_cells, example.marks_tissue) == (False, True)
    assert patch.labels[50, [10, 63, 64, 120]].tolist() == [1, 1, 0, 0]
