"""Which pixel size holds for an image."""

from pathlib import Path

from eosin_tf.errors import UserError, check_range
from eosin_tf.limits import MAX_MPP, MIN_MPP

_UNITS = (  # The µm in each, and its names in lower case.
    (1e-6, "pm picometer"),
    (1e-4, "å angstrom ångström"),
    (1e-3, "nm nanometer"),
    (1.0, "μm um micrometer micron mikrometer μ \\u00b5m âμm"),  # The last two are garbled.
    (1e3, "mm millimeter"),
    (1e4, "cm centimeter"),
    (1e6, "m meter"),
    (25_400.0, "in inch inches"),
)
_MICRONS_PER_UNIT = {name: microns for microns, names in _UNITS for name in names.split()}
_COARSEST_MICROSCOPE_MPP = 5.0  # Anything coarser is a screen's or a printer's dpi.
_TOLERANCE = 0.05

PixelSize = tuple[float, float]


def in_microns(
    width: float, height: float, unit: str, height_unit: str | None = None
) -> PixelSize | None:
    """A file's stated pixel width and height, or None if they are not a microscope's."""
    across = width * _microns_in(unit)
    down = height * _microns_in(height_unit or unit)
    is_plausible = 0 < across <= _COARSEST_MICROSCOPE_MPP and down > 0
    return (across, down) if is_plausible else None


def _microns_in(unit: str) -> float:
    """0 for a unit that is no length."""
    name = unit.strip().casefold().replace("metre", "meter")
    singular = name.replace("meters", "meter").replace("microns", "micron")
    return _MICRONS_PER_UNIT.get(singular, 0.0)


def check_mpp(mpp: float | None, force: bool) -> None:
    if mpp is not None:
        check_range("mpp", mpp, MIN_MPP, MAX_MPP)
    elif force:
        raise UserError("--force_mpp needs --mpp, the pixel size to use.")


def resolve_mpp(
    path: Path,
    own: PixelSize | None,
    given: float | None,
    force: bool,
    giver: str = "--mpp",
    coarsest: float = MAX_MPP,
) -> tuple[float, str]:
    """Return µm per pixel and its source: `file`, `given` or `forced`."""
    override = "pass the true size as --mpp with --force_mpp"
    if given is not None and force:
        return given, "forced"
    if own is None:
        if given is None:
            raise UserError(
                f"{path}: has no pixel size; give it in µm per pixel with --mpp.\nScanners give "
                "about 0.5 (20×) or 0.25 (40×); a microscope camera must be measured."
            )
        return given, "given"
    mpp = sum(own) / 2
    if abs(own[0] / own[1] - 1) > _TOLERANCE:
        raise UserError(
            f"{path}: its pixels are not square ({own[0]:.4g} × {own[1]:.4g} µm). "
            f"Resample it or, if the file is wrong, {override}."
        )
    if given is not None and abs(given / mpp - 1) > _TOLERANCE:
        raise UserError(
            f"{path}: states {mpp:.4g} µm per pixel, but {giver} says {given:.4g}. "
            f"Leave that out or, if the file is wrong, {override}."
        )
    if not MIN_MPP <= round(mpp, 2) <= coarsest:
        raise UserError(
            f"{path}: states {mpp:.4g} µm per pixel, outside {MIN_MPP} to {coarsest}. "
            f"Use a 20× or 40× scan or, if the file is wrong, {override}."
        )
    return mpp, "file"
