"""The audit trail: every action of a review, in words."""

from collections import Counter
from dataclasses import dataclass

from eosin_tf.result.decisions import Action, Review

ACTION_WORDS = {
    "field": {
        "confirmed": "confirmed a field",
        "excluded": "excluded a field",
        "included": "counted a whole field",
    },
    "area": {
        "confirmed": "confirmed an area",
        "excluded": "excluded an area",
        "included": "drew epithelium",
    },
}


@dataclass(frozen=True)
class AuditLine:
    """One action. `x` and `y` place its field or its one cell, in the input's pixels."""

    time: str
    reader: str
    reading: str
    action: str
    x: float | None
    y: float | None
    id: str
    undoes: str | None
    model_hash: str
    input_hash: str


def audit_lines(reviews: list[Review]) -> list[AuditLine]:
    """Each action once, the earliest first."""
    actions = {action.id: action for review in reviews for action in review.actions}
    scans = {action.id: review.input_hash for review in reviews for action in review.actions}
    lines = []
    for action in sorted(actions.values(), key=lambda action: action.time):
        places = [area.centre for area in action.areas if area.centre]
        if len(action.cells) == 1:
            places.append(action.cells[0].at)
        x, y = places[0] if places else (None, None)
        words = _describe(action)
        if action.undoes:
            undone = actions.get(action.undoes)
            words = f"undid: {_describe(undone)}" if undone else "undid an action"
        line = AuditLine(
            time=action.time,
            reader=action.reader,
            reading=action.reading,
            action=words,
            x=x,
            y=y,
            id=action.id,
            undoes=action.undoes,
            model_hash=action.model,
            input_hash=scans[action.id],
        )
        lines.append(line)
    return lines


def _describe(action: Action) -> str:
    verdicts = Counter(cell.verdict for cell in action.cells if cell.verdict != "unseen")
    parts = [f"{verdict} {n} cell{'s' * (n > 1)}" for verdict, n in verdicts.items()]
    parts += [ACTION_WORDS["field" if a.centre else "area"][a.verdict] for a in action.areas]
    if action.concludes is not None:
        parts.append("recorded the final reading")
    return ", ".join(parts)
