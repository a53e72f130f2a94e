"""The error that a user can fix, and checks of values that raise it."""

import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import Any

_LONGEST_CAUSE = 160


class UserError(Exception):
    """A mistake in the input. The message names the file, the cause and the way out."""


class BatchError(UserError):
    """Some images failed, and all the others have finished.

    Attributes:
        results: What the call would have returned for the images that finished, in their order.
        failures: The cause for each image that failed, by its path or its place in the list.
    """

    def __init__(self, message: str, results: list[Any], failures: dict[str, str]) -> None:
        super().__init__(message)
        self.results = results
        self.failures = failures

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.results, self.failures)


def batch_error(results: list[Any], failures: dict[str, str], where: str) -> BatchError:
    """The first cause and, for several images, how many failed and `where` to find the rest."""
    message = next(iter(failures.values()))
    images = len(results) + len(failures)
    if images > 1:
        message += f"\n{len(failures)} of {images} images failed; {where}."
    return BatchError(message, results, failures)


@contextmanager
def reading(path: Path, what: str, way_out: str = "Copy or export it again.") -> Iterator[None]:
    """Report a failure to decode `path`. Decoders raise many types for a damaged file."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        raise UserError(f"{path}: cannot be read as {what} ({_cause(error)}). {way_out}") from error


def _cause(error: Exception) -> str:
    """A decoder's own words where it has some, and not what Python says when one stumbles."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    stumbles = (
        LookupError,
        AttributeError,
        TypeError,
        ArithmeticError,
        AssertionError,
        struct.error,
    )
    if isinstance(error, stumbles) or not str(error):
        return "it is damaged, or not of that kind"
    if type(error).__name__ == "UnidentifiedImageError":
        return "it is damaged, or in no format that is read"
    return " ".join(str(error).split())[:_LONGEST_CAUSE]


def check_range(name: str, value: object, low: float, high: float, *, whole: bool = False) -> None:
    kind = Integral if whole else Real
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= float(value) <= high:
        noun = "a whole number" if whole else "a number"
        raise UserError(f"--{name} must be {noun} from {low:,} to {high:,}, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise UserError(f"--{name} must be one of {', '.join(choices)}, not {value!r}.")


def describe_failure(subject: object, error: Exception) -> str:
    """One line on why an image failed, for a batch that goes on without it."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{subject}: there is not enough memory. Close other programs, or lower --tile."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or subject}: {error.strerror}."
    return f"{subject}: hit a fault in eosin_tf ({type(error).__name__}). Please report it."
