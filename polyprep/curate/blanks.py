"""Fill-in-the-blank questions: an outfit less one item, and four products of that item's category."""

from typing import NamedTuple

import numpy as np

from polyprep.curate.pools import NOTHING
from polyprep.curate.sampler import Sampler
from polyprep.store.groups import Groups

ANSWERS = 4


class Blanks(NamedTuple):
    questions: Groups
    answers: Groups
    labels: np.ndarray
    sources: np.ndarray


def draw_blanks(sampler: Sampler, rng: np.random.Generator) -> Blanks:
    """One question for each outfit with an item whose category has three products to spare."""
    possible = (sampler.rows != NOTHING) & (sampler.spare >= ANSWERS - 1)
    sources = np.flatnonzero(possible.any(axis=0))
    luck = (1 + rng.random(possible.shape)) * possible
    blank = luck[:, sources].argmax(axis=0) if len(sources) else sources

    answers, held = [sampler.rows[blank, sources]], sampler.products[:, sources]
    for _ in range(ANSWERS - 1):
        entries = sampler.pools.draw(sampler.category[blank, sources], held, rng)
        answers.append(sampler.pools.rows[entries])
        held = np.vstack([held, sampler.pools.products[entries]])
    order = rng.random((len(sources), ANSWERS)).argsort(axis=1)
    shuffled = np.take_along_axis(np.stack(answers, axis=1), order, axis=1)

    outfits = sampler.outfits.take(sources)
    return Blanks(
        questions=outfits.keep(outfits.places != blank[outfits.owners]),
        answers=Groups(shuffled.ravel(), np.full(len(sources), ANSWERS)),
        labels=order.argmin(axis=1),
        sources=sources,
    )
