"""`study`."""

from eosin_tf.progress import log
from eosin_tf.storage import Json, PathLike, writable_folder


def study(
    results: PathLike,
    *,
    metadata: PathLike,
    out: PathLike,
    by: str | None = None,
    baseline: str | None = None,
) -> Json:
    """Give a study's endpoints by patient and visit, and its agreement with manual counts.

    Args:
        results: The --out folder of predict. The slides are not needed.
        metadata: A CSV file with the column name, columns to group by, and perhaps manual_peak.
        out: Gets study.html, and the tables behind it.
        by: The columns that make a group, with commas. Without it, patient and visit.
        baseline: The visit that changes are measured from, where its name does not tell.

    Returns:
        The content of study.json, with the rows of groups.csv and the content of agreement.json.

    Example:
        eosin study results --metadata study.csv --out study --by patient,visit
    """
    from eosin_tf.images.files import existing
    from eosin_tf.studies.slides import join_slides
    from eosin_tf.studies.study import make_study
    from eosin_tf.studies.writing import PAGE, check_replaceable, write_study

    spreadsheet = existing(metadata)
    made = make_study(join_slides(existing(results), spreadsheet), by, baseline)
    folder = writable_folder(out)
    check_replaceable(folder, spreadsheet)
    content = write_study(made, folder)
    for note in made.notes:
        log.warning("Warning: %s", note)
    log.info("Open %s", folder / PAGE)
    return content
