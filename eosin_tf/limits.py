"""Sizes past which input is refused. docs/formats.md lists them for users."""

MIN_MPP, MAX_MPP = 0.1, 1.0
MAX_TISSUE_MPP = 1.1  # Of images that are labelled only with kinds of tissue.
MAX_PICTURE_PIXELS = 150_000_000
MAX_SLIDE_PIXELS = 200_000_000_000
MAX_SLIDE_MM2 = 5_000
MAX_FIELD_MM2 = 1
MAX_CRITERION_FIELDS, MAX_THRESHOLD = 10, 1_000
MAX_SAMPLED_CELLS = 2_000  # In one draw.
MAX_DRAWS = 1_000
MAX_SEED = 2**31 - 1
MAX_ANNOTATION_BYTES = 200_000_000
MAX_REQUEST_PIXELS = 4096 * 4096
MAX_LEVELS, MAX_WIDTH = 8, 1400  # Of a stored network: about 100 million parameters.
MIN_TILE, MAX_TILE = 128, 4096
KEPT_DRAWS = 32  # Counts resample this many draws at most, which bounds memory.
