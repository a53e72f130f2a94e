"""One result as the app has it open, with its slide if that is at hand."""

import io
from contextlib import ExitStack, suppress
from pathlib import Path

from PIL import Image

from eosin_tf.counting.reviewed import field_geometry
from eosin_tf.errors import UserError
from eosin_tf.images.files import input_hash
from eosin_tf.images.grid import Box
from eosin_tf.images.source import Source
from eosin_tf.images.sources import open_source
from eosin_tf.images.view import View
from eosin_tf.origins import read_origin
from eosin_tf.pipeline.panes import redraw_pane
from eosin_tf.result.pictures import Pane
from eosin_tf.result_files.loading import read_result

TILE = 512


class Case:
    """Its files stay open for as long as any request holds it."""

    def __init__(self, folder: Path) -> None:
        self.result = read_result(folder)
        self._findings, self._origin = self.result.findings, read_origin(folder)
        self._open_files = ExitStack()
        self._views: dict[int, View] = {}
        self.slide = self._open_slide()

    def __del__(self) -> None:
        with suppress(AttributeError):  # The result may have failed to load.
            self._open_files.close()

    def _open_slide(self) -> Source | None:
        """Only the very scan that was counted."""
        with suppress(UserError, OSError):
            image = Path(self._origin.image) if self._origin and self._origin.image else None
            if image and input_hash(image) == self._findings.input_hash:
                return self._open_files.enter_context(open_source(image))
        return None

    def tile(self, level: int, column: int, row: int) -> bytes:
        """A JPEG whose pixels are 2 to the power of `level` of the slide's."""
        assert self.slide is not None
        if level not in self._views:
            mpp = self._findings.mpp
            self._views[level] = View(self.slide, mpp, mpp * 2**level, exact=True, averaged=True)
        box = Box(column, row, column + 1, row + 1).scaled(TILE)
        buffer = io.BytesIO()
        Image.fromarray(self._views[level].read(box)).save(buffer, "jpeg", quality=88)
        return buffer.getvalue()

    def pane(self, x: float, y: float) -> Pane:
        """The field around a point in the slide's pixels."""
        assert self.slide is not None and self._origin is not None
        _, radius = field_geometry(self.result)
        around = Box.around(x, y, x, y).grown(int(1.03 * radius))
        extent = around.clipped(self.slide.bounds)
        return redraw_pane(self.slide, self._findings, self._origin.model, extent)
