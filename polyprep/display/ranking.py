"""Re-ranking a page by display type, and nDCG on held-out searches."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import expit

from polyprep.dataset.ragged import RaggedArray
from polyprep.display.logs import SearchLog
from polyprep.display.preferences import fit_weights
from polyprep.display.settings import PRESET_WEIGHTS, TYPES, RerankSettings
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.keywords import public
from polyprep.store.outputs import OutputFile, refuse_overlap
from polyprep.store.settings import PathLike
from polyprep.store.table_writer import save_table

FITTING_SHARE = 0.75
RANDOM_ORDERS = 20
PAPER_RHO = {"pmfp": 1, "pmfs": 2, "pmfl": 3}
PAIRS_PER_CLICK, MAX_PAIRS = 8, 200_000


@dataclass(frozen=True)
class Reranking:
    """How well each ranker does, and the order that the chosen one gives."""

    source: str
    caveat: str
    ndcg: dict[str, list[float]]  # for each ranker, mean nDCG@1, @2, ... over the scored searches
    weights: dict[str, float | None]
    method: str  # the ranker behind `positions`
    positions: np.ndarray  # the new position of each row of the log, from 1
    fitted_searches: int
    scored_searches: int
    left_out: int  # held-out searches with no click or, under the paper's protocol, too few items of a type


def sort_pages(pages: RaggedArray, scores: np.ndarray) -> RaggedArray:
    """Each page by falling score. Ties keep their order."""
    return RaggedArray(pages.rows[np.lexsort((-scores[pages.rows], pages.group_index))], pages.sizes)


def ndcg(pages: RaggedArray, clicked: np.ndarray, top: int) -> np.ndarray:
    """Mean nDCG@1 to @top, over pages that each have a click."""
    discounts = 1 / np.log2(np.arange(top) + 2)
    hits = clicked[pages.rows]
    early = hits & (pages.position < top)
    gains = np.zeros((len(pages), top))
    gains[pages.group_index[early], pages.position[early]] = 1
    ideal = np.arange(top) < pages.count(hits)[:, None]
    return ((gains * discounts).cumsum(axis=1) / (ideal * discounts).cumsum(axis=1)).mean(axis=0)


def pmf_scores(gamma: np.ndarray, weights: np.ndarray, rho: int) -> np.ndarray:
    """Eq. 8: the weighted sum of `gamma` over the `rho` types of highest weight."""
    best = np.argsort(-weights, kind="stable")[:rho]
    return gamma[:, best] @ weights[best]


def _rank_svm(features: np.ndarray, pages: RaggedArray, clicked: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    from sklearn.svm import LinearSVC

    hits = clicked[pages.rows]
    passed = pages.keep(~hits)
    winners = np.repeat(np.flatnonzero(hits & (passed.sizes > 0)[pages.group_index]), PAIRS_PER_CLICK)
    winners = rng.permutation(winners)[:MAX_PAIRS]
    if not len(winners):
        return np.zeros(len(features))
    page = pages.group_index[winners]
    losers = passed.rows[passed.starts[page] + rng.integers(passed.sizes[page])]
    differences = features[pages.rows[winners]] - features[losers]
    signs = np.resize([1, -1], len(differences))  # the solver wants two classes; flipping a pair changes nothing
    svm = LinearSVC(fit_intercept=False, dual=False).fit(differences * signs[:, None], signs)
    return features @ svm.coef_[0]


def _weights(log: SearchLog, fitting: np.ndarray, source: str) -> dict[str, float | None]:
    if source == "fit":
        return fit_weights(log.tally()[fitting], log.tally(log.clicked)[fitting], log.types).weights
    if others := sorted(set(log.types) - set(TYPES)):
        raise SettingsError(f"{log.path}: the {source} weights have none for {others[0]!r}; use --weights fit")
    return {name: PRESET_WEIGHTS[source][TYPES.index(name)] for name in log.types}


def _rankers(
    log: SearchLog, weights: dict[str, float | None], fitting: RaggedArray, settings: RerankSettings
) -> dict[str, np.ndarray]:
    highest = max(filter(None, weights.values()))
    ever_clicked = log.tally(log.clicked).sum(axis=0) > 0
    # A type with no finite weight goes above the others if it was clicked, and below them if not.
    values = np.array(
        [2 * highest * was if w is None else w for w, was in zip(weights.values(), ever_clicked, strict=True)]
    )
    gammas = {"pmfl": np.eye(len(log.types))[log.kinds]}
    if log.scores is not None:
        gammas = {"pmfp": expit(log.scores), "pmfs": log.scores} | gammas
    elif settings.method in ("pmfp", "pmfs"):
        raise SettingsError(f"{log.path}: {settings.method} needs score_<type> columns or images; use pmfl or ranksvm")
    rankers = {name: pmf_scores(gamma, values, settings.rho or PAPER_RHO[name]) for name, gamma in gammas.items()}
    rng = np.random.default_rng([settings.seed, 1])
    return rankers | {"ranksvm": _rank_svm(np.hstack(list(gammas.values())), fitting, log.clicked, rng)}


def _three_of_each(log: SearchLog, pages: RaggedArray, rng: np.random.Generator) -> RaggedArray:
    cells = pages.group_index * len(log.types) + log.kinds[pages.rows]
    order = np.lexsort((rng.random(len(cells)), cells))
    drawn = np.empty(len(cells), bool)
    drawn[order] = RaggedArray(order, np.bincount(cells)).position < 3
    short = pages.keep(drawn)
    return short.take(short.sizes == 3 * len(log.types))


def _write_list(log: SearchLog, pages: RaggedArray, scores: np.ndarray, output: OutputFile) -> None:
    table = (log.typed_table() if output.is_parquet else log.table).take(pages.rows)
    added = {
        "display_type": np.array(log.types)[log.kinds[pages.rows]],
        "rank_score": scores[pages.rows],
        "new_position": pages.position + 1,
    }
    save_table(output, pa.table(dict(zip(table.column_names, table.columns, strict=True)) | added))


@public
def rerank(log: PathLike, *, settings: RerankSettings) -> Reranking:
    """Fit rankers on 75% of a log's searches, score them on the rest, and re-rank all.

    Args:
        log: A search log with a `position` column.

    Returns:
        Each ranker's nDCG, and the new position of each row.

    Example:
        >>> log = polyprep.display.simulate("searches.csv", searches=200)
        >>> ndcg_by_ranker = polyprep.display.rerank(log, out="reranked.csv").ndcg
    """
    output = settings.out and OutputFile(settings.out, log, settings.model)
    if output and output.is_parquet:
        refuse_overlap(output.path, log)  # in a folder of Parquet files, it would become part of the log
    searches = SearchLog(log, ["position"], settings)
    rng = np.random.default_rng(settings.seed)
    clicked = searches.clicked
    order = np.lexsort((searches.numbers("position", complete=True), searches.sessions))
    pages = RaggedArray(order, np.bincount(searches.sessions))
    fitting = rng.permutation(len(pages)) < int(FITTING_SHARE * len(pages))

    def with_click(some: RaggedArray) -> RaggedArray:
        return some.take(some.count(clicked[some.rows]) > 0)

    seen = with_click(pages.take(fitting))
    held_out = pages.take(~fitting)
    scored = with_click(_three_of_each(searches, held_out, rng) if settings.protocol == "paper" else held_out)
    if not len(seen) or not len(scored):
        raise PolyprepError(f"{log}: too few searches with a click, to fit on some and score on the others")
    weights = _weights(searches, fitting, settings.weights)
    rankers = _rankers(searches, weights, seen, settings)

    def quality(some: RaggedArray, scores: np.ndarray) -> np.ndarray:
        return ndcg(sort_pages(some, scores), clicked, min(settings.top, int(some.sizes.max())))

    curves = {name: quality(scored, scores) for name, scores in (rankers | {"original": np.zeros(len(order))}).items()}
    curves["random"] = np.mean([quality(scored, rng.random(len(order))) for _ in range(RANDOM_ORDERS)], axis=0)
    best = max(rankers, key=lambda name: quality(seen, rankers[name])[-1])
    method = settings.method or best
    reranked = sort_pages(pages, rankers[method])
    if output:
        _write_list(searches, reranked, rankers[method], output)
    return Reranking(
        source=str(log),
        caveat=searches.caveat,
        ndcg={name: curve.tolist() for name, curve in curves.items()},
        weights=weights,
        method=method,
        positions=(reranked.position + 1)[np.argsort(reranked.rows)],
        fitted_searches=int(fitting.sum()),
        scored_searches=len(scored),
        left_out=len(held_out) - len(scored),
    )
