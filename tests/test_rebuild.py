"""The folds that calibrate the shipped model."""

from types import SimpleNamespace

from tools.cross_calibration import further_folds


def patch_of(group, cells, source="atlas"):
    example = SimpleNamespace(group=group, metadata={"source": source})
    return SimpleNamespace(example=example, marks=SimpleNamespace(cells=range(cells)))


def test_each_patient_is_left_out_once_and_whole():
    patients = [patch_of(name, cells) for cells, name in enumerate("aabcdde")]
    always = [patch_of("gct", 1), patch_of("gct", 0, "squamous"), patch_of("colon", 9, "dpath")]
    folds = further_folds(patients + always)
    for fold in folds:
        trained, left_out = (
            {patch.example.group for patch in side} for side in (fold.training, fold.validation)
        )
        assert left_out and not trained & left_out and {"gct", "colon"} <= trained
    assert sum(len(fold.validation) for fold in folds) == len(patients)
