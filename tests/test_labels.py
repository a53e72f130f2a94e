import json

import numpy as np
import pytest
import shapely
from builders import labelled_folder, picture, write_geojson
from hypothesis import given
from hypothesis import strategies as st

from eosin_tf import UserError
from eosin_tf.images.grid import Box
from eosin_tf.labels.annotations import Annotations, Shape, read_annotations
from eosin_tf.labels.datasets import Reading, find_examples, load_patches
from eosin_tf.labels.markup import interpret, rasterise
from eosin_tf.labels.masks import UNKNOWN, cell_centres
from eosin_tf.labels.metadata import read_metadata

POINTS = st.lists(
    st.tuples(st.integers(0, 299), st.integers(0, 299)), min_size=3, max_size=12, unique=True
)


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
    (shape,) = read_annotations(tmp_path / "a.xml", origin=(10, 0)).shapes
    assert shape.geometry.area == pytest.approx(np.pi * 50 * 20 - 100, rel=0.01)
    assert shape.geometry.bounds == pytest.approx((-10, 0, 90, 40))


def test_entities_and_later_formats_are_refused(tmp_path):
    (tmp_path / "own.txt").write_text("x")
    (tmp_path / "a.xml").write_text(
        "<!DOCTYPE a [<!ENTITY e SYSTEM "
        f'"{(tmp_path / "own.txt").as_uri()}">]><Annotations>&e;</Annotations>'
    )
    (tmp_path / "b.geojson").write_text(
        json.dumps({"features": [], "eosin_tf": {"format_version": 99}})
    )
    for name, cause in (("a.xml", "Entities"), ("b.geojson", "later release")):
        with pytest.raises(UserError, match=cause):
            read_annotations(tmp_path / name)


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
    assert patch.labels[50, [59, 70, 100, 210]].tolist() == [UNKNOWN, 0, 0, UNKNOWN]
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
    assert sum(len(cell_centres(labels)) for _, labels in patches) == len(cells)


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
    assert read_metadata(tmp_path / "metadata.csv") == {"a": {"group": "p", "mpp": "0.5"}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,mpp\na,0,5", "more values"),
        ("name,mpp\na,20x", "line 2"),
        ("name,group\na,p\na,q", "another row"),
        ("id\na", "'name'"),
    ],
)
def test_ambiguous_metadata(tmp_path, text, cause):
    (tmp_path / "metadata.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_metadata(tmp_path / "metadata.csv")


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
