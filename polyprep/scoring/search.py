"""Exact search for the products that fit best, in blocks of bounded size."""

from typing import NamedTuple

import numpy as np

from polyprep.dataset.ragged import RaggedArray

CACHED_SCORES, MOST_SCORES = 1 << 20, 1 << 24  # in a block
FEWEST_QUERIES = 256  # in a block, as far as it may hold them, since each block reads the whole pool
GROUP = 16  # scores that are first stood for by their highest


class Pool(NamedTuple):
    """The products that a search chooses from: their sorted `rows`, `vectors` (products, size) and `priors`."""

    rows: np.ndarray
    vectors: np.ndarray
    priors: np.ndarray  # minus infinity for one that must not be chosen


class Found(NamedTuple):
    """Both are (queries, top), best first. Where the pool ran out, the score is minus infinity."""

    product_rows: np.ndarray
    scores: np.ndarray


def _picked(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """What `np.take_along_axis` gives along each row, in a third of its time."""
    return values.ravel().take(places + values.shape[1] * np.arange(len(values))[:, None])


def _unordered_top(scores: np.ndarray, top: int) -> np.ndarray:
    return np.argpartition(scores, -top, axis=1)[:, -top:]


def _top_places(scores: np.ndarray, top: int) -> np.ndarray:
    """(queries, top), in no order. The best scores lie in the groups whose highest are best, so few need ordering."""
    queries = len(scores)
    groups = scores.shape[1] // GROUP
    if groups < 2 * top:
        return _unordered_top(scores, top)
    best_groups = _unordered_top(scores[:, : GROUP * groups].reshape(queries, GROUP, groups).max(axis=1), top)
    members = (best_groups[:, :, None] + groups * np.arange(GROUP)).reshape(queries, -1)
    ungrouped = np.tile(np.arange(GROUP * groups, scores.shape[1]), (queries, 1))
    places = np.hstack([members, ungrouped])
    return _picked(places, _unordered_top(_picked(scores, places), top))


def search(queries: np.ndarray, pool: Pool, barred: RaggedArray, top: int) -> Found:
    """For `queries` (queries, size), each with product rows that are `barred` to it."""
    top = min(top, len(pool.rows))
    size = len(pool.rows)
    per_block = max(1, CACHED_SCORES // size, min(FEWEST_QUERIES, MOST_SCORES // size))
    found = Found(np.empty((len(queries), top), np.int64), np.empty((len(queries), top), np.float32))
    buffer = np.empty((min(per_block, len(queries)), len(pool.rows)), np.float32)
    for start in range(0, len(queries), per_block):
        block = np.arange(start, min(start + per_block, len(queries)))
        scores = np.matmul(queries[block], pool.vectors.T, out=buffer[: len(block)])
        scores += pool.priors
        scores[barred.take(block).places_in(pool.rows)] = -np.inf
        places = np.sort(_top_places(scores, top), axis=1)  # so that ties keep the catalogue's order
        top_scores = _picked(scores, places)
        best_first = np.argsort(-top_scores, axis=1, kind="stable")
        found.product_rows[block] = pool.rows[_picked(places, best_first)]
        found.scores[block] = _picked(top_scores, best_first)
    return found
