"""`study`."""

from eosin_tf.progress import log
from eosin_tf.storage import Json, PathLike, writable_folder


def study(
    results: PathLike,
    *,
    metadata: PathLike,
    out: PathLike,
    control: str | None = None,
    strata: str | None = None,
    baseline: str | None = None,
    by: str | None = None,
    columns: str | None = None,
) -> Json:
    """Give a study's endpoints by patient and arm, and its agreement with manual counts.

    Args:
        results: The --out folder of predict. The slides are not needed.
        metadata: A CSV or .xlsx file, or a REDCap export, with the columns name, patient, visit,
            arm and manual_peak. Only name is needed.
        out: Gets study.html, and the tables and figures behind it.
        control: The arm that the others are compared with.
        strata: The columns that the comparison is stratified by, with commas.
        baseline: The visit that changes are measured from, where its name does not tell.
        by: The columns that make a row of groups.csv, with commas. Without it, patient and visit.
        columns: Your names for those columns, as in name=slide_file,arm=treatment.

    Returns:
        The content of study.json, with that of agreement.json and the rows of groups.csv,
        patients.csv and arms.csv.

    Example:
        eosin study results --metadata study.csv --out study --control placebo
    """
    from eosin_tf.images.files import existing
    from eosin_tf.studies.output.writing import PAGE, check_replaceable, write_study
    from eosin_tf.studies.sheet.reading import read_sheet
    from eosin_tf.studies.study import make_study

    spreadsheet = existing(metadata)
    sheet = read_sheet(spreadsheet, by, strata, columns)
    made = make_study(existing(results), sheet, baseline, control)
    folder = writable_folder(out)
    check_replaceable(folder, spreadsheet)
    content = write_study(made, folder)
    for note in content["notes"]:
        log.warning("Warning: %s", note)
    log.info("Open %s", folder / PAGE)
    return content
