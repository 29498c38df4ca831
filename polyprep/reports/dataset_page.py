"""The report on a dataset."""

from collections import Counter

import numpy as np
import pyarrow.compute as pc

from polyprep.curate.leaks import find_leaks
from polyprep.curate.negative_sets import Examples
from polyprep.dataset.reading import Dataset
from polyprep.images.normalization import transform_of
from polyprep.images.statistics import LEVELS, ChannelStats, dataset_histogram, image_rows
from polyprep.model.weighting import likes_weights
from polyprep.reports import plots
from polyprep.reports.blocks import Block, Cards, Gallery, Page, Plots, Section, Strip, Table
from polyprep.reports.tables import negative_sets_table, overlap_table, rejects_table, selection_table, shortcuts_table

SHOWN = 12
MAX_SETS = 8
PAIRS = 3


def _some(values: np.ndarray, count: int) -> np.ndarray:
    """A fixed sample."""
    return np.sort(np.random.default_rng(0).choice(values, min(count, len(values)), replace=False))


def _filter_section(dataset: Dataset, cards: Cards) -> Section:
    step = dataset.step("filter")
    rejects = dataset.table("rejects", ["row", "reason"]).drop_null()
    rows = np.asarray(rejects["row"])
    reasons = np.asarray(rejects["reason"])
    blocks: list[Block] = [
        f"Conversion keeps every row. The filter then keeps {step.settings['keep']} categories, and outfits "
        f"of {step.settings['min_items']} or more items. An outfit is altered if it lost an item.",
        Table(*selection_table(step.summary["splits"])),
    ]
    if len(rows):
        blocks.append(Table(*rejects_table(step.summary["splits"])))
    if unknown := step.summary["unknown_categories"]:
        blocks.append(f"{sum(unknown.values()):,} items of {len(unknown)} unknown category ids were kept.")
    for reason, count in Counter(reasons).most_common():
        shown = cards(_some(rows[reasons == reason], SHOWN))
        blocks.append(Gallery(f"Rejected: {reason}", [Strip(f"{len(shown)} of {count:,}", shown)]))
    return Section("Kept and rejected", blocks)


def _distributions(dataset: Dataset) -> Section:
    items = dataset.table("kept_items", ["category_id", "semantic_category"])
    common = Counter(dataset.category_labels(items["category_id"].to_pylist())).most_common(SHOWN)
    types = Counter(items["semantic_category"].to_pylist()).most_common(SHOWN)
    figures = [plots.bars("Semantic categories", dict(types), "items")] if types != common else []
    figures += [
        plots.bars("Commonest categories", dict(common), "items"),
        plots.histogram("Outfit size", dataset.kept().sizes, "items", "outfits"),
    ]
    likes = np.asarray(pc.drop_null(dataset.table("kept_outfits", ["likes"])[0]))
    if not len(likes):
        return Section("Distributions", ["The source has no likes, so every weight is 1.", Plots(figures)])
    weights = likes_weights(likes)
    figures.append(plots.histogram("Likes", likes + 1, "likes + 1", "outfits", log=True))
    figures.append(plots.histogram("Loss weights", weights, "1 + ln(1 + likes / 10)", "outfits"))
    summary = f"Kept outfits of all splits. Median likes: {np.median(likes):,.0f}; mean weight: {weights.mean():.2f}."
    return Section("Distributions", [summary, Plots(figures)])


def _pixels(dataset: Dataset, cards: Cards) -> Section:
    rows = image_rows(dataset, "all")
    transform = transform_of(dataset)
    versions = {"original": dataset_histogram(dataset, rows)}
    shown = _some(rows, 6)
    strips = [Strip("Original", cards(shown))]
    note = "No normalisation is stored."
    if transform and transform.mode == "match":
        channels = zip(transform.levels.astype(int), versions["original"], strict=True)
        versions["matched"] = np.stack([np.bincount(new, counts, 256) for new, counts in channels]).astype(np.int64)
        strips.append(Strip("Matched to the reference", cards(shown, transform)))
        note = "Pixels are matched to a reference."
    elif transform:
        note = "The pixels stay as they are; ResNet's input is standardised by the reference."
    measured = {name: ChannelStats.from_histogram(counts, len(rows)) for name, counts in versions.items()}
    table = [[name, *of.mean, *of.std] for name, of in measured.items()]
    if transform:
        table.append(["reference", *transform.reference.mean, *transform.reference.std])
    figures = [
        plots.curves(
            f"{colour} channel",
            {name: (LEVELS[of[n] > 0], of[n][of[n] > 0] / of[n].sum()) for name, of in versions.items()},
            "level",
            "share of pixels",
            log=True,
        )
        for n, colour in enumerate(("Red", "Green", "Blue"))
    ]
    header = ["", *(f"{moment} {channel}" for moment in ("mean", "std") for channel in "RGB")]
    return Section(
        "Pixels", [f"All {len(rows):,} kept images. {note}", Table(header, table), Plots(figures), Gallery("", strips)]
    )


def _pairs(dataset: Dataset, name: str, cards: Cards) -> Gallery:
    step = dataset.negative_set(name)
    examples = Examples.load(dataset, name, max(step.summary, key=lambda split: step.summary[split]["positives"]))
    strips = []
    for position in _some(np.flatnonzero(examples.labels), PAIRS):
        real, drawn = examples.outfits.take(position + np.arange(2)).padded()
        marked = [
            card._replace(mark="replaced" if swapped else "")
            for card, swapped in zip(cards(drawn), real != drawn, strict=True)
        ]
        strips += [Strip("Real outfit", cards(real)), Strip(f"Its negative: {(real != drawn).sum()} replaced", marked)]
    return Gallery(f"{name}: strategy {step.settings['strategy']}, k = {step.settings['k']}", strips)


def _audit(dataset: Dataset) -> Section:
    found = find_leaks(dataset)
    blocks: list[Block] = [Table(*overlap_table(found))] if found["overlap"] else []
    if found["shortcuts"]:
        blocks += ["AUC of each cue alone. At 0.5 it tells nothing about the label.", Table(*shortcuts_table(found))]
    blocks += found["advice"]
    return Section("Audit", blocks or ["With one split and no negatives there is nothing to audit."])


def dataset_page(dataset: Dataset) -> Page:
    cards = Cards(dataset)
    kept = dataset.kept()
    sections = [_filter_section(dataset, cards), _distributions(dataset)]
    if dataset.source.images:
        sections.append(_pixels(dataset, cards))
    if names := dataset.negative_sets:
        table = Table(*negative_sets_table({name: dataset.negative_set(name).summary for name in names}))
        sections.append(Section("Negatives", [table, *(_pairs(dataset, name, cards) for name in names[:MAX_SETS])]))
    figures = {
        "outfits in the source": sum(dataset.source.outfits.values()),
        "outfits kept": len(kept),
        "items in the source": sum(dataset.source.items.values()),
        "items kept": len(kept.rows),
        "products": dataset.source.products,
        "items with a photo": dataset.source.images,
    }
    subtitle = f"Source layout: {dataset.source.name}. Fingerprint: {dataset.fingerprint}."
    return Page(f"Dataset report: {dataset.path.name}", subtitle, figures, [*sections, _audit(dataset)])
