"""What a review page depends on besides its result."""

from collections.abc import Sequence
from dataclasses import dataclass

from eosin_tf.result.decisions import ReadingKind, Review

LOCKED = "These reviews are locked, so nothing more can be decided."
_READ_CENTRALLY = "This slide is read centrally, so it is decided with --blind or --adjudicate."


@dataclass(frozen=True, kw_only=True)
class Served:
    """What the app tells its page.

    Attributes:
        reading: The one that the page's actions belong to.
        reader: The name that the page starts with.
        is_reader_given: Whether `--reader` gave it, so that the page cannot change it.
        code: Stands for the slide's name, where that is hidden.
        image_id: Changes if the slide is scanned anew.
    """

    reading: ReadingKind
    reader: str
    is_reader_given: bool
    code: str
    image_id: str
    has_slide: bool


@dataclass(frozen=True)
class Setting:
    """`notes` name the review files that do not count. `app` is None for `report.html`."""

    index_link: str = ""
    notes: Sequence[str] = ()
    is_locked: bool = False
    app: Served | None = None

    @property
    def reading(self) -> ReadingKind:
        return self.app.reading if self.app else "open"

    @property
    def hides_model(self) -> bool:
        """A central reader sees the model's candidates, and none of its opinions."""
        return self.reading != "open"

    def shown_part(self, review: Review) -> Review:
        """The one reading that the page may know of."""
        if self.app and self.reading == "blind":
            return review.only("blind", self.app.reader)
        return review.only("final") if self.reading == "final" else review.leading

    def why_closed(self, review: Review) -> str:
        """Why the page takes no decisions. Empty if it does."""
        if self.is_locked:
            return LOCKED
        return _READ_CENTRALLY if self.reading == "open" and review.blind_readers else ""
