"""What a search of a lab's folder finds, and what it says of the files that are not read."""

import numpy as np
import pytest
import tifffile
from builders import labelled_folder, picture, rows_of

import eosin_tf
from eosin_tf import BatchError, UserError
from eosin_tf.images import files
from eosin_tf.labels.datasets import Reading, find_examples

UNREAD = {
    "a.kfb": "KFBIO",
    "b.SDPC": "Sqray",
    "c.i2syntax": "Philips",
    "d.nd2": "Nikon",
    "IMG_1.HEIC": "HEIC",
    "IMG_2.dng": "raw photo",
}


def found_in(folder):
    return [path.relative_to(folder).as_posix() for path in files.find_images([folder])]


def test_each_unread_file_fails_by_name_and_the_others_finish(tmp_path):
    folder = picture(tmp_path / "in/photo.png").parent
    for name in UNREAD:
        picture(folder / name, format="tiff")  # As the preview in such a file would be.
    picture(folder / "e.ome.zarr/0/0.png")
    with pytest.raises(BatchError) as raised:
        eosin_tf.predict(folder, out=tmp_path / "out", mpp=0.5, samples=2)
    for name, maker in (UNREAD | {"e.ome.zarr": "Zarr"}).items():
        assert maker in raised.value.failures[str(folder / name)]
    assert len(raised.value.results) == 1
    assert len(rows_of(tmp_path / "out/cohort.csv")) == len(UNREAD) + 2


def test_deleted_files_snapshots_thumbnails_and_labels_are_passed_over(tmp_path):
    wanted = ["#12/a.jfif", "@home/a.png", "a.png", "recycled paraffin/a.png"]
    unwanted = [
        "#recycle/a.png",
        "#snapshot/GMT-1/a.png",
        "$RECYCLE.BIN/S-1-5/$R1.png",
        "RECYCLER/a.png",
        "@Recycle/a.png",
        "@Recently-Snapshot/a.png",
        "x/@eaDir/a.png/SYNOPHOTO_THUMB_M.jpg",
        "~snapshot/a.png",
        "System Volume Information/a.png",
        ".Trash-1000/a.png",
        "project/data/1/thumbnail.jpg",
        "scan/Label.jpg",
    ]
    for name in wanted + unwanted:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert found_in(tmp_path) == wanted


def test_dicom_is_found_without_a_suffix(tmp_path):
    for name in ("IM0001", "DICOMDIR"):
        (tmp_path / name).write_bytes(bytes(128) + b"DICM")
    (tmp_path / "README").write_text("Notes")
    assert found_in(tmp_path) == ["IM0001"]


def test_a_large_file_of_no_known_format_is_named(photo, caplog):
    with (photo.parent / "b.svs.crdownload").open("wb") as file:
        file.truncate(30_000_000)
    (photo.parent / "notes.txt").touch()
    assert found_in(photo.parent) == ["photo.png"]
    assert "b.svs.crdownload is passed over" in caplog.text and "notes" not in caplog.text


def test_labels_pair_with_the_converted_copy_of_an_unread_image(tmp_path):
    labelled_folder(tmp_path, 1)
    (tmp_path / "images/case0.nd2").touch()
    assert [example.image.name for example in find_examples([tmp_path], Reading())] == ["case0.png"]


def test_a_ventana_slide_that_openslide_declines_says_what_to_do(tmp_path):
    xmp = b'<iScan Magnification="40" ScanRes="0.25"/>'
    pixels, tags = np.zeros((64, 64, 3), np.uint8), [(700, "B", len(xmp), xmp)]
    tifffile.imwrite(tmp_path / "a.bif", pixels, description="level=1", extratags=tags)
    with pytest.raises(UserError, match="Ventana BIF slide that OpenSlide.*Bio-Formats"):
        eosin_tf.analyse(tmp_path / "a.bif")
