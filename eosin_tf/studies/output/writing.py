"""A study's folder."""

from pathlib import Path

from eosin_tf.errors import UserError
from eosin_tf.labels.tables import write_table
from eosin_tf.storage import Json, file_hash, read_versioned, staged, write_json, write_text
from eosin_tf.studies.output.figures import FIGURE_NAMES, FORMATS, study_figures
from eosin_tf.studies.output.page import study_page
from eosin_tf.studies.output.records import STUDY_FORMAT, agreement_record, study_record
from eosin_tf.studies.output.tables import TABLE_NAMES, study_tables
from eosin_tf.studies.study import Study

PAGE, _RECORD, _AGREEMENT, _FIGURES = "study.html", "study.json", "agreement.json", "figures"
_TABLE_FILES = [f"{name}.csv" for name in TABLE_NAMES]
_FIGURE_FILES = [f"{_FIGURES}/{name}.{kind}" for name in FIGURE_NAMES for kind in FORMATS]
_FILES = (*_TABLE_FILES, _AGREEMENT, *_FIGURE_FILES, PAGE)


def check_replaceable(out: Path, spreadsheet: Path) -> None:
    """Only an earlier study's own files may be replaced."""
    ours = read_versioned(out / _RECORD, STUDY_FORMAT)["files"] if (out / _RECORD).exists() else []
    for name in _FILES:
        path = out / name
        if path.exists() and (name not in ours or path.samefile(spreadsheet)):
            raise UserError(f"{path}: is not this study's to replace. Choose another --out.")


def write_study(study: Study, out: Path) -> Json:
    """Return the content of `study.json`, with the main tables and the agreement."""
    record, agreement = study_record(study), agreement_record(study)
    tables, figures = study_tables(study), study_figures(study)
    page = study_page(study, record, tables["groups"].rows, figures, out)

    (out / _FIGURES).mkdir(exist_ok=True)
    write_json(out / _RECORD, record | {"files": _FILES})  # A kill leaves them ours.
    for name in _FILES:
        (out / name).unlink(missing_ok=True)
    for name, table in tables.items():
        write_table(out / f"{name}.csv", table.columns, table.rows)
    if agreement:
        write_json(out / _AGREEMENT, agreement)
    for name, encoded in figures.items():
        for kind, data in encoded.items():
            with staged(out / _FIGURES / f"{name}.{kind}") as draft:
                draft.write_bytes(data)
    write_text(out / PAGE, page)

    written = [name for name in _FILES if (out / name).exists()]
    numbers = [name for name in written if name in (*_TABLE_FILES, _AGREEMENT)]
    record |= {"files": written, "hashes": {name: file_hash(out / name) for name in numbers}}
    write_json(out / _RECORD, record)
    rows = {name: tables[name].rows for name in ("groups", "patients", "arms") if name in tables}
    return record | rows | {"agreement": agreement}
