"""Scoring users' own outfits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polyprep.dataset.converted import listed_items
from polyprep.dataset.ragged import RaggedArray
from polyprep.encode.features import Features, unit_length
from polyprep.scoring.completer import Completer
from polyprep.scoring.completions import Completion, as_completion
from polyprep.scoring.items import GivenItem, Item, ItemReader, as_items, describe, require_readable
from polyprep.scoring.keywords import keyword_list, tidy_keywords
from polyprep.scoring.problems import problems_of
from polyprep.scoring.settings import DEFAULT_STYLE_METHOD, DEFAULT_TOP, CompleteChoice, StyleChoice, StyleMethod
from polyprep.scoring.styles import NO_STYLE, Stylist
from polyprep.store.console import log
from polyprep.store.errors import SettingsError
from polyprep.store.settings import PathLike
from polyprep.training.feature_tables import FeatureTables, judge, predict
from polyprep.training.outfit_views import pooled
from polyprep.training.runs import Run

MIN_ITEMS, MAX_ITEMS = 2, 8
BEST_STYLES = 3
OUTFITS_PER_STYLE_PASS = 1 << 14
Outfit = Sequence[GivenItem]


@dataclass(frozen=True)
class OutfitScore:
    """The verdict on one outfit."""

    score: float
    compatible: bool  # whether the score reaches the run's threshold
    styles: dict[str, float | None]  # the style-specific score of each style asked for; None if there is no style
    best_styles: dict[str, float]
    items: list[str]
    least_fitting: int | None  # the position of the item without which the rest score best; None for a pair
    problem: str | None = None  # why the items are no outfit, if they are none


class Verdicts(NamedTuple):
    """The verdicts on some outfits, with what they were made from."""

    scores: np.ndarray
    problems: list[str | None]
    features: dict[str, Features]
    tables: FeatureTables
    is_readable: np.ndarray  # (items,)


class Scorer:
    """Loads a run once, and scores or completes any number of outfits. It needs a dataset only for products.

    Args:
        run: A finished run.
        device: auto, cpu, cuda, cuda:N or mps.
        dataset: Where products are looked up. By default it is the one that the run was trained on.

    Example:
        >>> scorer = polyprep.Scorer("out/run", device="cpu")
    """

    def __init__(self, run: PathLike, device: str = "auto", dataset: PathLike | None = None) -> None:
        self.run = Run(run, device)
        self.reader = ItemReader(self.run, dataset)
        self.stylist = Stylist(self.run)

    def _check_sizes(self, outfits: RaggedArray, items: list[Item], names: Sequence[str]) -> None:
        largest = max(MAX_ITEMS, self.run.record.largest_outfit)
        if outfits.sizes.max() > largest and any(item.product is not None for item in items):
            listed = listed_items(*(self.reader.dataset.table(name, ["set_id"]) for name in ("outfits", "items")))
            largest = max(largest, listed.sizes.max())
        if len(odd := np.flatnonzero((outfits.sizes < MIN_ITEMS) | (outfits.sizes > largest))):
            raise SettingsError(f"outfit {names[int(odd[0])]}: an outfit is a list of {MIN_ITEMS} to {largest} items")

    def verdicts(self, items: list[Item], outfits: RaggedArray, names: Sequence[str]) -> Verdicts:
        """For `outfits` whose rows are places in `items`. Errors call them by their `names`."""
        self._check_sizes(outfits, items, names)
        features = self.reader.features(items)
        is_readable = np.any([table.numbers for table in features.values()], axis=0)
        require_readable(self.run, outfits, items, is_readable, names, MIN_ITEMS)
        tables = FeatureTables.of(features, self.run.device)
        output = judge(self.run.network, tables, outfits)
        problems = problems_of(self.run, tables, outfits, output.composition.numpy())
        return Verdicts(self.run.probabilities(output.logits.double().numpy()), problems, features, tables, is_readable)

    def style_scores(self, verdicts: Verdicts, outfits: RaggedArray, choice: StyleChoice) -> np.ndarray:
        """(outfits, keywords), for all the keywords of the choice. A row is NaN if its outfit shows no style."""
        features = verdicts.features
        keywords = keyword_list(choice)
        fits = []
        for some in np.array_split(np.arange(len(outfits)), 1 + len(outfits) // OUTFITS_PER_STYLE_PASS):
            views = {}
            if "text" in features:
                views["names"] = unit_length(pooled(features["text"], outfits.take(some)))
            if self.stylist.sees_images:
                views["images"] = unit_length(pooled(features["image"], outfits.take(some)))
            fits.append(self.stylist.fits(views, len(some), keywords, choice.method))
        style_scores = verdicts.scores[:, None] * np.concatenate(fits)
        if choice.style and np.isnan(style_scores).any():
            log.warning(NO_STYLE)
        return style_scores

    def _logits_without_each(self, verdicts: Verdicts, outfits: RaggedArray) -> np.ndarray:
        """For each item, the logit of its outfit without it. Item rows count from 0."""
        logits = predict(self.run.network, verdicts.tables, outfits.less_each())
        return np.where(verdicts.is_readable, logits, -np.inf)

    def score(
        self,
        outfits: Sequence[Outfit],
        *,
        style: str | Sequence[str] = (),
        keywords: str | Sequence[str] = (),
        method: StyleMethod = DEFAULT_STYLE_METHOD,
    ) -> list[OutfitScore]:
        """Score a batch of outfits.

        Args:
            outfits: Each a list of items. An item is an `Item`, an (image, text) pair or a photo's path.
            style: The keywords to give a score for.
            keywords: Your own keywords in place of the built-in 20.
            method: How a style's fit is scaled.

        Returns:
            A result for each outfit.

        Example:
            >>> outfit = [polyprep.Item(text="lace blouse"), polyprep.Item(text="maxi skirt")]
            >>> [result] = polyprep.Scorer("out/run").score([outfit], style="boho")
        """
        choice = StyleChoice.parse({"style": style, "keywords": keywords, "method": method})
        all_keywords = keyword_list(choice)
        asked = tidy_keywords(choice.style)
        if not outfits:
            return []
        lists = list(map(as_items, outfits))
        items = [item for own_items in lists for item in own_items]
        rows = RaggedArray(np.arange(len(items)), np.array(list(map(len, lists))))
        verdicts = self.verdicts(items, rows, [str(number + 1) for number in range(len(rows))])
        scores = verdicts.scores
        style_scores = self.style_scores(verdicts, rows, choice)
        logits_without_item = self._logits_without_each(verdicts, rows)
        readable_counts = rows.count(verdicts.is_readable)

        results = []
        for number, (start, size) in enumerate(zip(rows.starts, rows.sizes, strict=True)):
            own_rows = slice(start, start + size)
            score = float(scores[number])
            has_style = not np.isnan(style_scores[number, 0])
            by_style = dict(zip(all_keywords, style_scores[number].tolist(), strict=True)) if has_style else {}
            best_first = sorted(by_style.items(), key=lambda pair: -pair[1])
            can_spare_one = readable_counts[number] > MIN_ITEMS
            result = OutfitScore(
                score=score,
                compatible=score >= self.run.record.threshold,
                styles={keyword: by_style.get(keyword) for keyword in asked},
                best_styles=dict(best_first[:BEST_STYLES]),
                items=[describe(item, place) for place, item in enumerate(items[own_rows])],
                least_fitting=int(logits_without_item[own_rows].argmax()) if can_spare_one else None,
                problem=verdicts.problems[number],
            )
            results.append(result)
        return results

    @cached_property
    def completer(self) -> Completer:
        return Completer(self.reader)

    def complete(
        self,
        items: Outfit | Item,
        wanted: str | Sequence[str] = (),
        *,
        top: int = DEFAULT_TOP,
        only: PathLike | Sequence[str] | None = None,
        where: Mapping[str, str | Sequence[str]] | None = None,
    ) -> Completion:
        """Find the products that go best with some items.

        Args:
            items: One or more, as for `score`.
            wanted: The categories or types to suggest. With none, it builds whole outfits.
            top: How many products for each category, or how many whole outfits.
            only: The product ids to choose from, or a file of them.
            where: For some attributes, the value or values that a suggestion must have.

        Returns:
            The suggestions or the outfits, best first.

        Example:
            >>> completion = polyprep.Scorer("out/run").complete([polyprep.Item(text="lace blouse")], "shoes", top=3)
            >>> best_id = completion.suggestions["shoes"][0].product_id
        """
        choice = CompleteChoice.parse({"wanted": wanted, "top": top, "only": only, "where": where or {}})
        given = as_items(items)
        if not given:
            raise SettingsError("give one or more items to complete")
        outfit = RaggedArray(np.arange(len(given)), np.array([len(given)]))
        found, kinds = self.completer.suggest(given, outfit, [choice.wanted], choice, ["1"])
        described = [describe(item, place) for place, item in enumerate(given)]
        return as_completion(described, choice.wanted, found, kinds, self.completer.assortment)
