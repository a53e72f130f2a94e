"""Draw a sample into `sample.csv`, or add to the one that is there."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from eosin_tf.lab.design import draw_cells, draw_windows, inclusion_chances, worth_of
from eosin_tf.lab.population import Population
from eosin_tf.lab.readings import match_rows
from eosin_tf.labels.sample_file import (
    CELL,
    WINDOW,
    SampleRow,
    read_sample,
    scan_name,
    write_sample,
)
from eosin_tf.origins import SAMPLE

SAMPLE_LOCK = ".sample-lock"
WINDOW_UM, CELLS_A_WINDOW = 192.0, 18


def add_to_sample(results: Path, population: Population, cells: int, seed: int) -> list[SampleRow]:
    """All the rows that the file then has. The new ones come last, shuffled."""
    path = results / SAMPLE
    with FileLock(results / SAMPLE_LOCK):
        earlier = read_sample(path) if path.exists() else []
        random = np.random.default_rng([seed, len(earlier)])
        matches = match_rows(earlier, population)
        earlier, new = _with_cells(earlier, matches, population, cells, random)
        new += _windows(earlier, matches, population, -(-cells // CELLS_A_WINDOW), random)
        rows = earlier + [new[number] for number in random.permutation(len(new))]
        write_sample(path, rows)
    return rows


def _with_cells(
    earlier: list[SampleRow],
    matches: np.ndarray,
    population: Population,
    cells: int,
    random: np.random.Generator,
) -> tuple[list[SampleRow], list[SampleRow]]:
    """The earlier rows and the new ones, each with its chance of being in either draw."""
    candidates, worth = population.candidates, worth_of(population.candidates)
    is_cell = np.array([row.kind == CELL for row in earlier], bool) & (matches >= 0)
    taken = matches[is_cell]
    was_there = np.isin(candidates.slide, candidates.slide[taken])
    before = inclusion_chances(worth * was_there, len(taken))
    before[taken] = [row.chance for row, chosen in zip(earlier, is_cell, strict=True) if chosen]

    # Slides that were added since catch up with the others.
    lacking = np.maximum(inclusion_chances(worth, len(taken) + cells) - before, 1e-9)
    wanted = lacking / np.maximum(1 - before, 1e-9)
    is_free = ~np.isin(np.arange(len(candidates)), taken)
    now = inclusion_chances(wanted * is_free, cells)
    scale = now.sum() / max(wanted[is_free].sum(), 1e-9)
    overall = before + (1 - before) * np.where(is_free, now, np.minimum(scale * wanted, 1))

    updated = [
        replace(row, chance=_rounded(overall[match])) if chosen else row
        for row, match, chosen in zip(earlier, matches, is_cell, strict=True)
    ]
    drawn = draw_cells(candidates, now, random)
    return updated, [replace(_row(population, n, CELL), chance=_rounded(overall[n])) for n in drawn]


def _windows(
    earlier: list[SampleRow],
    matches: np.ndarray,
    population: Population,
    wanted: int,
    random: np.random.Generator,
) -> list[SampleRow]:
    candidates = population.candidates
    sides = np.array([round(WINDOW_UM / slide.summary.mpp) for slide in population.slides])
    is_window = np.array([row.kind == WINDOW for row in earlier], bool) & (matches >= 0)
    centres = draw_windows(candidates, sides, matches[is_window], wanted, random)
    return [
        replace(_row(population, centre, WINDOW), size=int(sides[candidates.slide[centre]]))
        for centre in centres
    ]


def _row(population: Population, candidate: int, kind: str) -> SampleRow:
    slide = population.slides[population.candidates.slide[candidate]]
    x, y = population.candidates.points[candidate].round().astype(int).tolist()
    scan = scan_name(slide.summary.input_hash)
    return SampleRow(path=slide.path, x=x, y=y, kind=kind, mpp=slide.summary.mpp, scan=scan)


def _rounded(chance: float) -> float:
    return float(f"{chance:.4g}")
