"""One result as the app has it open, with its slide and model if they are at hand."""

import io
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from PIL import Image

from eosin_tf.analysis.loading import load_result
from eosin_tf.analysis.pictures import Pane, photograph, take_layers
from eosin_tf.detection.layout import BLOCK
from eosin_tf.detection.maps import MapPiece, Maps
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.segmenter import segment
from eosin_tf.detection.tiles import Tile
from eosin_tf.errors import UserError
from eosin_tf.images.files import input_hash
from eosin_tf.images.grid import Box
from eosin_tf.images.source import Source
from eosin_tf.images.sources import open_source
from eosin_tf.images.view import View
from eosin_tf.inference.networks import load_networks
from eosin_tf.model.loading import Model, load_model
from eosin_tf.origins import read_origin
from eosin_tf.reviewing.tally import field_geometry

TILE = 512


class Case:
    """Its files stay open for as long as any request holds it."""

    def __init__(self, folder: Path) -> None:
        self.result = load_result(folder)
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

    @cached_property
    def _model(self) -> Model | None:
        for name in (self._origin.model if self._origin else "", "default"):
            with suppress(UserError):
                model = load_model(name)
                if model.hash == self._findings.model_hash:
                    return model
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
        """The field around a point. Its maps are drawn anew, if the model is at hand."""
        assert self.slide is not None
        findings, model, radius = self._findings, self._model, field_geometry(self.result)[1]
        extent = Box.around(x, y, x, y).grown(int(1.03 * radius)).clipped(self.slide.bounds)
        view = View(self.slide, findings.mpp, model.mpp if model else findings.mpp)
        if model is None:
            return Pane(photograph(view, extent), {})
        box = extent.scaled(1 / view.scale / BLOCK).grown(1).scaled(BLOCK).clipped(view.bounds)
        tile, maps = Tile(box, box, view.read(box)), Maps(view.bounds)
        sampling = Sampling(findings.samples, findings.seed)
        maps.add(MapPiece.cut(segment(load_networks(model).segmenter, tile, sampling), box))
        return Pane(photograph(view, extent), take_layers(view, maps, extent))
