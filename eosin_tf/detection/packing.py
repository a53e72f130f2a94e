"""A scan as bytes, so that an image can be counted again without running a network."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import msgspec
import numpy as np
from imagecodecs import ZstdError, zstd_decode, zstd_encode

from eosin_tf.detection.appearance import Appearance
from eosin_tf.detection.candidates import Candidates
from eosin_tf.detection.epithelium import TissueKinds
from eosin_tf.detection.maps import MapPiece, Maps
from eosin_tf.detection.scan import Scan
from eosin_tf.detection.tissue_mask import TissueMask
from eosin_tf.images.view import View

SCAN_FORMAT = 1


@dataclass(frozen=True)
class _Packed:
    """The parts of a `Scan` that the networks made."""

    format_version: int
    candidates: Candidates
    map_pieces: list[MapPiece]
    appearance: Appearance
    kinds: TissueKinds | None
    is_normalised: bool


def scan_packer(scan: Scan) -> Callable[[], bytes]:
    """What gives the bytes once they are wanted. It holds no pixels and no open file."""
    packed = _Packed(
        SCAN_FORMAT,
        scan.candidates,
        scan.maps.pieces,
        scan.appearance,
        scan.kinds,
        scan.is_normalised,
    )
    return partial(_pack, packed)


def _pack(packed: _Packed) -> bytes:
    return bytes(zstd_encode(msgspec.msgpack.encode(packed, enc_hook=_from_array), 1))


def unpack_scan(data: bytes, view: View, tissue: TissueMask) -> Scan | None:
    """None for bytes that are damaged or of another format: the image is then scanned anew.

    Args:
        data: From `scan_packer`.
        view: The image that was scanned.
        tissue: Its mask, as it was for that scan.
    """
    try:
        packed = msgspec.msgpack.decode(zstd_decode(data), type=_Packed, dec_hook=_to_array)
    except (ZstdError, msgspec.DecodeError):
        return None
    if packed.format_version != SCAN_FORMAT:
        return None
    maps = Maps(view.bounds)
    for piece in packed.map_pieces:
        maps.add(piece)
    return Scan(
        view.mpp,
        tissue,
        packed.candidates,
        packed.appearance,
        packed.kinds,
        packed.is_normalised,
        view,
        maps,
    )


def _from_array(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _to_array(_: type, stored: tuple[str, list[int], bytes]) -> np.ndarray:
    dtype, shape, data = stored
    return np.frombuffer(data, dtype).reshape(shape)
