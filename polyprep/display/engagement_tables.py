"""Engagement by display type: who is shown, clicked, watched and bought."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from polyprep.dataset.ragged import integer_codes
from polyprep.dataset.reading import Dataset
from polyprep.display.logs import SearchLog
from polyprep.display.settings import EngagementSettings
from polyprep.display.type_names import in_type_order, plain_label
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import kind_of
from polyprep.store.keywords import public
from polyprep.store.settings import PathLike

COLUMNS = ["group", "display_type", "value", "low", "high", "rows"]
MAX_GROUPS = 50


@dataclass(frozen=True)
class Engagement:
    """Tables by title. Each has a `value` with its 95% interval for every group and display type."""

    source: str
    caveat: str
    tables: dict[str, pd.DataFrame]


def _mean(values: np.ndarray, clusters: np.ndarray, is_share: bool) -> tuple[float, float, float, int]:
    """A mean and its interval. Rows of one cluster, such as a search, are not independent."""
    mean = float(values.mean())
    residuals = np.bincount(clusters, values - values.mean())
    count = np.count_nonzero(np.bincount(clusters))
    variance = float(residuals @ residuals) * count / (count - 1) / len(values) ** 2 if count > 1 else np.nan
    if not is_share:
        return mean, mean - 1.96 * variance**0.5, mean + 1.96 * variance**0.5, len(values)
    # Wilson's interval at the effective sample size stays within 0 and 1, and is not empty at either end.
    pull = 1.96**2 * (variance / (mean * (1 - mean)) if variance > 1e-18 else 1 / count)
    centre = mean + pull / 2
    half = (pull * mean * (1 - mean) + pull**2 / 4) ** 0.5
    return mean, (centre - half) / (1 + pull), (centre + half) / (1 + pull), len(values)


def _shares(log: SearchLog, groups: dict[str, np.ndarray]) -> pd.DataFrame:
    rows = [
        (group, name, *_mean((log.kinds[mask] == kind).astype(float), log.sessions[mask], is_share=True))
        for group, mask in groups.items()
        for kind, name in enumerate(log.types)
        if mask.any()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _means(
    values: np.ndarray, clusters: np.ndarray, groups: dict[str, np.ndarray], types: dict[str, np.ndarray]
) -> pd.DataFrame:
    rows = [
        (group, name, *_mean(values[both].astype(float), clusters[both], values.dtype == bool))
        for group, mask in groups.items()
        for name, of_type in types.items()
        if (both := mask & of_type).any()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _sellers(log: SearchLog) -> dict[str, np.ndarray]:
    if not log.has("seller_type"):
        return {"all sellers": np.ones(len(log.table), bool)}
    texts, codes = log.labels("seller_type")
    names = np.array([plain_label(text) or "unknown" for text in texts])
    if len(set(names)) > MAX_GROUPS:
        raise PolyprepError(f"{log.path}: has more than {MAX_GROUPS} seller types; is that column the seller's name?")
    return {name: (names == name)[codes] for name in sorted(set(names.tolist()))}


def _price_bands(prices: np.ndarray, count: int) -> dict[str, np.ndarray]:
    known = prices >= 0
    if not known.any():
        return {}
    edges = np.unique(np.quantile(prices[known], np.linspace(0, 1, count + 1)[1:-1], method="lower"))
    bands = (known & (np.searchsorted(edges, prices) == band) for band in range(len(edges) + 1))
    return {f"{prices[band].min():g} to {prices[band].max():g}": band for band in bands if band.any()}


def _overlap(log: SearchLog) -> pd.DataFrame:
    """Eq. 4 for each search that has both: |shared and gifted| / min(|shared|, |gifted|)."""
    shared = log.counts("shared") > 0
    gifted = log.counts("gifted") > 0
    both, *sizes = (np.bincount(log.sessions, mask) for mask in (shared & gifted, shared, gifted))
    smaller = np.minimum(*sizes)
    scores = both[smaller > 0] / smaller[smaller > 0]
    measures = {"mean overlap": scores, "share with none": scores == 0} if len(scores) else {}
    rows = [(name, "all", *_mean(of.astype(float), np.arange(len(of)), True)) for name, of in measures.items()]
    return pd.DataFrame(rows, columns=COLUMNS)


def _of_log(log: SearchLog, settings: EngagementSettings) -> dict[str, pd.DataFrame]:
    clicks = {"clicked": log.clicked, "unclicked": ~log.clicked}
    types = {name: log.kinds == kind for kind, name in enumerate(log.types)}
    tables = {"Share of each type": _shares(log, {"shown": np.ones(len(log.table), bool)} | clicks)}

    def split_by(groups: dict[str, np.ndarray]) -> pd.DataFrame:
        return _shares(log, {f"{group}, {name}": groups[group] & clicks[name] for group in groups for name in clicks})

    if log.has("watched"):
        tables["Mean watches by seller type"] = _means(log.counts("watched"), log.sessions, _sellers(log), types)
    if log.has("purchased"):
        tables["Conversion"] = _means(log.counts("purchased") > 0, log.sessions, clicks, types)
    if log.has("price"):
        tables["Share by price band"] = split_by(
            _price_bands(log.numbers("price", settings.decimal), settings.price_bands)
        )
    if log.has("seller_type"):
        tables["Share by seller type"] = split_by(_sellers(log))
    if log.has("shared") and log.has("gifted"):
        tables["Overlap of shared and gifted items"] = _overlap(log)
    return tables


def _of_dataset(dataset: Dataset) -> dict[str, pd.DataFrame]:
    if "display" not in dataset.folder.steps:
        raise PolyprepError(f"{dataset.path}: has no display types; run `polyprep display classify --store` on it")
    kept = dataset.table("kept_items", ["row", "category_id", "semantic_category", "product"])
    likes = np.asarray(dataset.table("items", ["likes"])[0].take(kept["row"]).cast("float64"))
    kinds = np.asarray(dataset.table("display_types", ["display_type"])[0].take(kept["row"]).fill_null(""))
    # A product counts once, however many outfits hold it.
    rows = np.unique(integer_codes(kept["product"]), return_index=True)[1]
    rows = rows[~np.isnan(likes[rows]) & (kinds[rows] != "")]
    if not len(rows):
        raise PolyprepError(f"{dataset.path}: no classified item has likes")
    likes = likes[rows]
    kinds = kinds[rows]
    each = np.arange(len(rows))
    types = {name: kinds == name for name in in_type_order(kinds.tolist())}
    semantic = np.asarray(kept["semantic_category"])[rows]
    groups = {name: semantic == name for name in sorted(set(semantic))}
    log_likes = pd.Series(np.log1p(likes))
    above = (log_likes - log_likes.groupby(np.asarray(kept["category_id"])[rows]).transform("mean")).to_numpy()
    return {
        "Mean item likes by category": _means(likes, each, groups, types),
        "Log likes above the mean of the item's category id": _means(above, each, {"all": each >= 0}, types),
    }


@public
def engagement(log: PathLike, *, settings: EngagementSettings) -> Engagement:
    """Measure clicks, watches and sales by display type.

    Args:
        log: A search log; or a dataset with stored types, whose item likes are then compared.

    Returns:
        Tables by title, with a value and its 95% interval for each group and type.

    Example:
        >>> log = polyprep.display.simulate("searches.csv", searches=200)
        >>> shares = polyprep.display.engagement(log).tables["Share of each type"]
    """
    if kind_of(log):
        tables = _of_dataset(Dataset(log))
        caveat = ""
    else:
        searches = SearchLog(log, [], settings)
        tables = _of_log(searches, settings)
        caveat = searches.caveat
    return Engagement(str(log), caveat, {title: table for title, table in tables.items() if len(table)})
