"""How well an outfit fits each style keyword, from 0 to 1."""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors.numpy import load

from polyprep.encode.features import unit_length
from polyprep.encode.text_encoders import text_encoder
from polyprep.training.outfit_views import STORED_TEXT, Views
from polyprep.training.runs import STYLE, Run
from polyprep.training.style_words import KEYWORDS, TYPICAL_ITEMS, WORDINGS

EPSILON = 1e-8
TYPICAL_WEIGHT = 2  # of a keyword's typical clothes, beside its wordings
PLAIN_BETWEEN = (0.2, 0.8)  # on the way from the training outfits' mean to that of plain names
NO_STYLE = "There is no style score: it needs item text, or images and a run with a CLIP or SigLIP encoder."


def spread_between_extremes(similarities: np.ndarray) -> np.ndarray:
    """The paper's (c - min c) / (max c - min c + epsilon), along each row of (outfits, keywords)."""
    lowest = similarities.min(axis=1, keepdims=True)
    highest = similarities.max(axis=1, keepdims=True)
    return (similarities - lowest) / (highest - lowest + EPSILON)


class Stylist:
    """Compares outfits with style keywords, in the space of a run's encoders."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.moments = load(run.folder.read(STYLE))  # each view's mean and covariance over training outfits
        self._text_vectors: dict[str, dict[str, np.ndarray]] = {"image": {}, "text": {}}
        for name, vector in self.moments.items():
            if name.startswith(STORED_TEXT):
                _, modality, text = name.split("/", 2)
                self._text_vectors[modality][text] = vector

    @property
    def sees_images(self) -> bool:
        return "images/mean" in self.moments

    def _mean_directions(self, modality: str, text_groups: Sequence[Sequence[str]]) -> np.ndarray:
        """(groups, size): the unit mean of each group of texts, in the space of that modality's encoder."""
        known = self._text_vectors[modality]
        if new_texts := sorted({text for group in text_groups for text in group} - known.keys()):
            encode = text_encoder(self.run.encoder_for_own_items(modality), self.run.device)
            known.update(zip(new_texts, unit_length(encode(new_texts)), strict=True))
        sums = [sum(known[text] for text in group) for group in text_groups]
        return unit_length(np.array(sums))

    def _keyword_directions(self, modality: str, keywords: Sequence[str]) -> np.ndarray:
        """(keywords, size): each in several wordings, plus its typical clothes, less what built-in styles share."""
        wordings = [[wording.format(keyword) for wording in WORDINGS] for keyword in (*KEYWORDS, *keywords)]
        built_in, asked = np.split(self._mean_directions(modality, wordings), [len(KEYWORDS)])
        directions = asked - built_in.mean(axis=0)

        typical = self._mean_directions(modality, [TYPICAL_ITEMS[keyword] for keyword in KEYWORDS])
        centred_typical = typical - typical.mean(axis=0)
        for number, keyword in enumerate(keywords):
            if keyword in KEYWORDS:
                directions[number] += TYPICAL_WEIGHT * centred_typical[KEYWORDS.index(keyword)]
        return directions

    def _similarities(self, view: str, vectors: np.ndarray, keywords: Sequence[str], method: str) -> np.ndarray:
        """From (outfits, size) to (outfits, keywords): raw cosines for `paper`, and otherwise standard scores."""
        modality = "image" if view == "images" else "text"
        if method == "paper":
            return vectors @ self._mean_directions(modality, [[keyword] for keyword in keywords]).T
        reference_view = view if f"{view}/mean" in self.moments else "names"
        directions = self._keyword_directions(modality, keywords)
        scores = self._standard_scores(reference_view, vectors, directions)
        if view != "names" or "plain/mean" not in self.moments:
            return scores
        # Short names are close to every short keyword, and to some more than others, so they need their own reference.
        axis = self.moments["plain/mean"] - self.moments["names/mean"]
        place_on_axis = (vectors - self.moments["names/mean"]) @ axis / (axis @ axis + EPSILON)
        plainness = np.interp(place_on_axis, PLAIN_BETWEEN, (0, 1))[:, None]
        return (1 - plainness) * scores + plainness * self._standard_scores("plain", vectors, directions)

    def _standard_scores(self, reference: str, vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        mean, covariance = self.moments[f"{reference}/mean"], self.moments[f"{reference}/covariance"]
        deviations = np.sqrt((directions @ covariance * directions).sum(axis=1))  # of its outfits, along each
        return (vectors - mean) @ directions.T / deviations

    def fits(self, views: Views, outfits: int, keywords: Sequence[str], method: str) -> np.ndarray:
        """(outfits, keywords). A row is NaN if no view covers that outfit."""
        total = np.zeros((outfits, len(keywords)))
        views_used = np.zeros(outfits)
        for view in ("texts", "names", "images"):  # in order of preference
            if view not in views:
                continue
            # Standard scores of images add to those of text. Raw cosines of two encoders cannot.
            adds_to_others = view == "images" and method != "paper"
            is_covered = views[view].any(axis=1)
            uses_view = is_covered & ((views_used == 0) | adds_to_others)
            if uses_view.any():
                total[uses_view] += self._similarities(view, views[view][uses_view], keywords, method)
                views_used += uses_view
        deviation_of_total = np.sqrt(np.where(views_used, views_used, np.nan))
        similarities = total / deviation_of_total[:, None]
        if method != "multi":
            return spread_between_extremes(similarities)
        return torch.special.ndtr(torch.from_numpy(similarities)).numpy()
