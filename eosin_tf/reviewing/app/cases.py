"""One result as the app has it open, with its slide if that is at hand."""

import io
from contextlib import ExitStack, suppress
from pathlib import Path

from PIL import Image

from eosin_tf.cohort.locating import find_image
from eosin_tf.counting.decided import field_geometry
from eosin_tf.errors import UserError
from eosin_tf.images.grid import Box
from eosin_tf.images.source import Source
from eosin_tf.images.sources import open_source
from eosin_tf.images.view import View
from eosin_tf.origins import read_origin
from eosin_tf.pipeline.panes import redraw_pane
from eosin_tf.pipeline.pictures import photograph
from eosin_tf.result.pictures import Pane
from eosin_tf.result_files.loading import read_result

TILE = 512


class Case:
    """Its files stay open for as long as any request holds it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.result = folder, read_result(folder)
        self.slide: Source | None = None
        self._findings, self._model = self.result.findings, ""
        self._open_files = ExitStack()
        self._views: dict[int, View] = {}
        self.find_slide()

    def __del__(self) -> None:
        with suppress(AttributeError):  # The result may have failed to load.
            self._open_files.close()

    def find_slide(self) -> None:
        """Open the very scan that was counted, unless it is open or nowhere to be found."""
        image = None if self.slide else find_image(self.folder, self._findings.input_hash)
        if image and (origin := read_origin(self.folder)):
            self._model = origin.model
            with suppress(UserError, OSError):
                self.slide = self._open_files.enter_context(open_source(image))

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

    def pane(self, x: float, y: float, has_maps: bool) -> Pane:
        """The field around a point in the slide's pixels."""
        assert self.slide is not None
        _, radius = field_geometry(self.result)
        around = Box.around(x, y, x, y).grown(int(1.03 * radius))
        extent = around.clipped(self.slide.bounds)
        if has_maps:
            return redraw_pane(self.slide, self._findings, self._model, extent)
        mpp = self._findings.mpp
        return Pane(photograph(View(self.slide, mpp, mpp), extent), {})
