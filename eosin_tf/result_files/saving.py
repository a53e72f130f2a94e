"""The files of one result."""

import shutil
from dataclasses import replace
from pathlib import Path

from eosin_tf.errors import UserError
from eosin_tf.origins import index_link
from eosin_tf.result.data import ResultData
from eosin_tf.result.maps import MapPyramid
from eosin_tf.result.summary import RESULT_FORMAT, Summary
from eosin_tf.result_files.details import DETAILS, write_details
from eosin_tf.result_files.geojson import cells_geojson, fields_geojson, tissue_geojson
from eosin_tf.result_files.loading import CELLS_FILE, REPORT_FILE, SCAN_FILE, SUMMARY
from eosin_tf.result_files.maps import MAPS_FILE, StoredMaps, write_maps
from eosin_tf.result_files.publishing import publishing
from eosin_tf.result_files.rasters import write_mask_and_panel
from eosin_tf.result_files.reviews import add_actions
from eosin_tf.result_files.updating import update_result
from eosin_tf.reviewing.page.mailing import full_pictures
from eosin_tf.reviewing.page.rendering import report_html
from eosin_tf.reviewing.page.setting import Setting
from eosin_tf.storage import RESULT_MARK, write_json, write_text
from eosin_tf.timing import timed


def save_result(result: ResultData, folder: Path, maps: bool, has_index: bool = False) -> Summary:
    """Publish the result in `folder`, and return its summary as stored, with the files.

    With `has_index`, its report links to its cohort's index page.
    """
    is_ours = (folder / RESULT_MARK).exists() or (folder / SUMMARY).exists()
    if not is_ours and any(folder.glob("[!.]*")):
        raise UserError(f"{folder}: holds other files. Choose a new folder for the result.")
    seconds = dict(result.findings.seconds)
    with publishing(folder) as draft:
        with timed(seconds, "write"):
            _write_files(result, draft, Setting(index_link(folder) if has_index else ""))
            _write_maps(result, draft / MAPS_FILE, maps)
        files = sorted(path.name for path in draft.iterdir())
        summary = replace(
            result.findings, format_version=RESULT_FORMAT, files=files, seconds=seconds
        )
        write_json(draft / SUMMARY, summary)
    if result.review:
        add_actions(folder, result, result.review.actions)
    update_result(folder, summary)
    return summary


def _write_files(result: ResultData, draft: Path, setting: Setting) -> None:
    findings = result.findings
    write_json(draft / CELLS_FILE, cells_geojson(result.cells), None)
    write_details(result, draft / DETAILS)
    write_text(draft / REPORT_FILE, report_html(result, setting))
    for name, data in full_pictures(result.pictures.panes).items():
        (draft / name).write_bytes(data)
    if result.packed_scan:
        (draft / SCAN_FILE).write_bytes(result.packed_scan())
    if findings.fields:
        write_json(draft / "fields.geojson", fields_geojson(findings), None)
    if result.regions.epithelium is not None:
        tissue = tissue_geojson(result.regions, findings.result_id)
        write_json(draft / "tissue.geojson", tissue, None)
    if findings.kind == "picture":
        write_mask_and_panel(result, draft)


def _write_maps(result: ResultData, path: Path, for_slides_too: bool) -> None:
    maps = result.map_reader
    if isinstance(maps, StoredMaps):
        shutil.copyfile(maps.path, path)
    elif isinstance(maps, MapPyramid) and (for_slides_too or result.findings.kind == "picture"):
        write_maps(result, maps, path)
