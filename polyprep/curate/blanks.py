"""Fill-in-the-blank questions: an outfit less one item, and four products of that item's category."""

from typing import NamedTuple

import numpy as np

from polyprep.curate.pools import WRONG_ANSWERS
from polyprep.curate.sampler import Sampler
from polyprep.dataset.ragged import PADDING, RaggedArray

ANSWERS = 1 + WRONG_ANSWERS


class Blanks(NamedTuple):
    """Questions and their answers, with the place of the right answer and the outfit that each was made from."""

    questions: RaggedArray
    answers: RaggedArray
    labels: np.ndarray
    sources: np.ndarray

    @property
    def right_answers(self) -> np.ndarray:
        return self.answers.rows[self.answers.starts + self.labels]

    @property
    def places(self) -> np.ndarray:
        """(questions,): where in its outfit each blank is, from 0."""
        return self.questions.count(self.questions.rows < self.right_answers[self.questions.group_index])

    def completed(self) -> RaggedArray:
        """An outfit for each answer: its question, with the answer in the blank."""
        questions = self.questions.take(self.answers.group_index)
        blanks = questions.starts + self.places[self.answers.group_index]
        return RaggedArray(np.insert(questions.rows, blanks, self.answers.rows), questions.sizes + 1)


def draw_blanks(sampler: Sampler, rng: np.random.Generator) -> Blanks:
    """One question for each outfit with an item whose category has three products to spare."""
    can_be_blank = (sampler.rows != PADDING) & (sampler.spare >= WRONG_ANSWERS)  # (places, outfits)
    sources = np.flatnonzero(can_be_blank.any(axis=0))
    priority = (1 + rng.random(can_be_blank.shape)) * can_be_blank
    blank_place = priority[:, sources].argmax(axis=0) if len(sources) else sources

    category = sampler.category[blank_place, sources]
    answers = [sampler.rows[blank_place, sources]]  # the right one first
    held = sampler.products[:, sources]
    for _ in range(WRONG_ANSWERS):
        entries = sampler.pools.draw(category, held, rng)
        answers.append(sampler.pools.rows[entries])
        held = np.vstack([held, sampler.pools.products[entries]])
    order = rng.random((len(sources), ANSWERS)).argsort(axis=1)
    shuffled = np.take_along_axis(np.stack(answers, axis=1), order, axis=1)

    outfits = sampler.outfits.take(sources)
    return Blanks(
        questions=outfits.keep(outfits.position != blank_place[outfits.group_index]),
        answers=RaggedArray(shuffled.ravel(), np.full(len(sources), ANSWERS)),
        labels=order.argmin(axis=1),
        sources=sources,
    )
