"""A finished training, in words."""

from eosin_tf.model.run_record import RunRecord


def describe_run(record: RunRecord) -> list[str]:
    where = "On the training images" if record.split_by == "none" else "Held out"
    lines = []
    for before, after in (
        (record.validation_before, record.validation),
        (record.tissue_before, record.tissue),
    ):
        if before:
            lines.append(f"{where}, before: {before}")
            where_now = f"{where}, after"
        else:
            where_now = where
        if after:
            lines.append(f"{where_now}: {after}")
    if record.optimistic:
        lines.append("These figures are optimistic: they are not from unseen patients.")
    return lines + record.notes
