"""How well an outfit fits each style keyword, from 0 to 1."""

from collections.abc import Sequence

import numpy as np
from safetensors.numpy import load
from scipy.special import ndtr

from polyprep.encode.encoders import text_encoder, unit_length
from polyprep.model.keywords import KEYWORDS, WORDINGS, typical_items
from polyprep.model.outfit_views import Views
from polyprep.model.runs import STYLE, Run
from polyprep.model.settings import StyleChoice
from polyprep.store.errors import SettingsError

EPSILON = 1e-8
TYPICAL_WEIGHT = 2
MAX_KEYWORD_LENGTH = 200
NO_STYLE = "There is no style score: it needs item text, or images and a run with a CLIP or SigLIP encoder."


def spread_between_extremes(similarities: np.ndarray) -> np.ndarray:
    """The paper's (c - min c) / (max c - min c + epsilon), along each row."""
    lowest = similarities.min(axis=1, keepdims=True)
    return (similarities - lowest) / (similarities.max(axis=1, keepdims=True) - lowest + EPSILON)


def tidy_keywords(texts: Sequence[str]) -> list[str]:
    keywords = [" ".join(part.lower().split()) for text in texts for part in text.split(",")]
    if any(len(keyword) > MAX_KEYWORD_LENGTH for keyword in keywords):
        raise SettingsError(f"a style keyword is longer than the limit of {MAX_KEYWORD_LENGTH} characters")
    return list(dict.fromkeys(filter(None, keywords)))


def keyword_list(choice: StyleChoice) -> list[str]:
    """The keywords that share the minimum and maximum: the list, and any others asked for."""
    keywords = tidy_keywords([*(choice.keywords or KEYWORDS), *choice.style])
    if len(keywords) < 2 and choice.method != "multi":
        raise SettingsError(f"the {choice.method} method compares keywords, so it needs two or more")
    return keywords


class Stylist:
    def __init__(self, run: Run) -> None:
        self.run, self.moments = run, load(run.folder.read(STYLE))
        self._encoded: dict[tuple[str, str], np.ndarray] = {}

    def _means(self, modality: str, groups: Sequence[Sequence[str]]) -> np.ndarray:
        """The direction of each group of texts."""
        if new := sorted({text for group in groups for text in group if (modality, text) not in self._encoded}):
            vectors = unit_length(text_encoder(self.run.encoders[modality], self.run.device)(new))
            self._encoded.update({(modality, text): vector for text, vector in zip(new, vectors, strict=True)})
        return unit_length(np.array([sum(self._encoded[modality, text] for text in group) for group in groups]))

    def _directions(self, modality: str, keywords: Sequence[str]) -> np.ndarray:
        """Each keyword in several wordings, plus its typical clothes, less what all built-in styles have in common."""
        worded = self._means(modality, [[wording.format(k) for wording in WORDINGS] for k in (*KEYWORDS, *keywords)])
        directions = worded[len(KEYWORDS) :] - worded[: len(KEYWORDS)].mean(axis=0)
        typical = self._means(modality, [typical_items(keyword) for keyword in KEYWORDS])
        for direction, keyword in zip(directions, keywords, strict=True):
            if keyword in KEYWORDS:
                direction += TYPICAL_WEIGHT * (typical[KEYWORDS.index(keyword)] - typical.mean(axis=0))
        return directions

    def _similarities(self, view: str, vectors: np.ndarray, keywords: Sequence[str], method: str) -> np.ndarray:
        modality = "image" if view == "images" else "text"
        if method == "paper":
            return vectors @ self._means(modality, [[keyword] for keyword in keywords]).T
        reference = view if f"{view}/mean" in self.moments else "names"
        mean, covariance = self.moments[f"{reference}/mean"], self.moments[f"{reference}/covariance"]
        directions = self._directions(modality, keywords)
        return (vectors - mean) @ directions.T / np.sqrt((directions @ covariance * directions).sum(axis=1))

    def fits(self, views: Views, outfits: int, keywords: Sequence[str], method: str) -> np.ndarray:
        """Of shape (outfits, keywords). A row is NaN if no view covers that outfit."""
        total, counts = np.zeros((outfits, len(keywords))), np.zeros(outfits)
        for view in (name for name in ("texts", "names", "images") if name in views):
            # Standardised views can be averaged; raw cosines of two encoders cannot.
            rows = views[view].any(axis=1) & ((counts == 0) | (view == "images" and method != "paper"))
            if rows.any():
                total[rows] += self._similarities(view, views[view][rows], keywords, method)
                counts += rows
        similarities = total / np.sqrt(np.where(counts, counts, np.nan))[:, None]
        return ndtr(similarities) if method == "multi" else spread_between_extremes(similarities)
