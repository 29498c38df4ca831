"""Completing outfits through polyprep, and the bare NumPy search that it is held against."""

import statistics
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import polyprep
from benchmarks.timing import Timed, best_of

TOP, QUERIES_AT_ONCE, WARM_QUERIES = 10, 256, 200


def write_questions(path: Path, dataset: polyprep.Dataset, count: int) -> Path:
    """Three products each, and a wanted category that none of them has, if there are several."""
    products = dataset.table("products", ["product_id", "category"]).to_pandas()
    rng = np.random.default_rng(0)
    categories = products["category"].unique()
    wanted = rng.choice(categories[::2], count)
    others = products[~products["category"].isin(categories[::2])] if len(categories) > 1 else products
    questions = {"outfit_id": np.arange(count).repeat(3), "product_id": rng.choice(others["product_id"], 3 * count)}
    pd.DataFrame(questions | {"wanted": wanted.repeat(3)}).to_csv(path, index=False)
    return path


def save_arrays(run: Path, dataset: polyprep.Dataset, questions: Path, out: Path) -> Path:
    """What NumPy starts from: the queries and the candidates of each category, with the prior as a last column."""
    completer = polyprep.Scorer(run, dataset=dataset).completer
    table = pd.read_csv(questions)
    vectors = completer.products.vectors[completer.assortment.rows(table["product_id"].tolist())]
    queries = np.pad(vectors.reshape(len(table) // 3, 3, -1).mean(axis=1), ((0, 0), (0, 1)), constant_values=1)
    arrays = {}
    for number, (wanted, rows) in enumerate(table[::3].reset_index().groupby("wanted").indices.items()):
        pool = completer.assortment.pool(str(wanted), None)
        arrays[f"queries{number}"] = queries[rows]
        arrays[f"candidates{number}"] = np.column_stack([pool.vectors, pool.priors])
    np.savez(out, allow_pickle=False, **arrays)
    return out


def with_numpy(saved: str) -> Timed:
    """The result is the mean score of the last suggestion. Barring the given items hardly moves it."""
    arrays = dict(np.load(saved))

    def search() -> list[float]:
        last_scores = []
        for number in range(len(arrays) // 2):
            queries, candidates = arrays[f"queries{number}"], arrays[f"candidates{number}"]
            for start in range(0, len(queries), QUERIES_AT_ONCE):
                scores = queries[start : start + QUERIES_AT_ONCE] @ candidates.T
                best = np.take_along_axis(scores, np.argpartition(scores, -TOP, axis=1)[:, -TOP:], axis=1)
                last_scores.append(np.sort(best, axis=1)[:, 0])
        return [float(np.concatenate(last_scores).mean())]

    return best_of(1, search)


def batch(run: str, dataset: str, questions: str, out: str) -> Timed:
    """From file to file, with the run and the cached vectors loaded on the way."""
    complete = polyprep.complete
    seconds, table = best_of(1, lambda: complete(run, dataset=dataset, batch=questions, out=out, top=TOP))
    return Timed(seconds, [table.query(f"rank == {TOP}")["score"].mean()])


def warm_query(run: str, dataset: str, questions: str, task: str) -> Timed:
    """The median. `task` is 'one category' or 'whole outfits'."""
    scorer = polyprep.Scorer(run, dataset=dataset)
    seconds = []
    for _, rows in pd.read_csv(questions, nrows=3 * WARM_QUERIES).groupby("outfit_id"):
        items = [polyprep.Item(product=product_id) for product_id in rows["product_id"]]
        wanted = rows["wanted"].iloc[0] if task == "one category" else ()
        seconds.append(best_of(1, partial(scorer.complete, items, wanted)).seconds)
    return Timed(statistics.median(seconds), None)
