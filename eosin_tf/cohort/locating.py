"""Find the image that a result was counted on, also after it has been moved."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from eosin_tf.errors import UserError
from eosin_tf.images.files import known_hashes
from eosin_tf.origins import cohort_folder, read_origin

_NEAR_FOLDERS = 3


def find_image(folder: Path, input_hash: str) -> Path | None:
    """The very scan of the result in `folder`, if it is at hand."""
    origin = read_origin(folder)
    if origin is None or not origin.image:
        return None
    for image in _likely_places(Path(origin.image), origin.path, cohort_folder(folder)):
        with suppress(UserError, OSError):
            if image.exists() and input_hash in known_hashes(image):
                return image
    return None


def _likely_places(image: Path, relative: str, out: Path) -> Iterator[Path]:
    """Where it was; then as if it had moved with the results; then in a folder beside them."""
    yield image
    for near in [out, *out.parents][:_NEAR_FOLDERS]:
        for start in range(1, len(image.parts)):
            yield near.joinpath(*image.parts[start:])
    with suppress(OSError):
        yield from (neighbour / relative for neighbour in sorted(out.parent.iterdir()))
