"""Results as a header and rows, for the terminal and for pages alike."""

from collections import Counter
from typing import Any

Rows = tuple[list[str], list[list[Any]]]
METRICS = {"auc": "AUC", "accuracy": "accuracy", "precision": "precision", "recall": "recall", "f1": "F1"}
METRICS["fitb"] = "fill in the blank"
_KINDS = ("outfits", "items")


def selection_table(splits: dict[str, Any]) -> Rows:
    return ["split", "outfits", "kept", "items", "kept", "outfits altered"], [
        [split, *(of[kind][key] for kind in _KINDS for key in ("in", "kept")), f"{of['altered_share']:.1%}"]
        for split, of in splits.items()
    ]


def rejects_table(splits: dict[str, Any]) -> Rows:
    dropped = {kind: sum((Counter(of[kind]["rejected"]) for of in splits.values()), Counter[str]()) for kind in _KINDS}
    return ["dropped", "reason", "rows"], [[kind, *count] for kind in _KINDS for count in dropped[kind].most_common()]


def negative_sets_table(sets: dict[str, Any]) -> Rows:
    return ["negative set", "split", "positives", "negatives", "no negative", "mean replaced", "questions"], [
        [name, split, *counts.values()] for name, splits in sets.items() for split, counts in splits.items()
    ]


def overlap_table(audit: dict[str, Any]) -> Rows:
    def shared(pair: dict[str, Any], kind: str) -> str:
        if pair[kind] is None:
            return "unknown"
        return f"{pair[kind]:,} ({pair[f'{kind}_share']:.1%} of {pair['splits'][1]} items)"

    return ["splits", "shared products", "identical images"], [
        [" and ".join(pair["splits"]), shared(pair, "products"), shared(pair, "images")] for pair in audit["overlap"]
    ]


def shortcuts_table(audit: dict[str, Any]) -> Rows:
    header = ["examples", "split", "rows", "size", "categories", "frequency"]
    return header, [[row[name] for name in header] for row in audit["shortcuts"]]


def span(interval: Any) -> str | None:
    return f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else None


def metrics_table(result: dict[str, Any]) -> Rows:
    rows = [[label, result[name], span(result["intervals"][name])] for name, label in METRICS.items()]
    rows.append(["F1 of calling all compatible", result["baseline_f1"], ""])
    for name, value in result["benchmarks"].items():
        rows.append([f"original benchmark, {METRICS[name]}", value, ""])
    return ["metric", "value", "95% interval"], rows


def breakdown_table(result: dict[str, Any], by: str) -> Rows:
    return [by, "examples", "AUC", "accuracy"], [list(row.values()) for row in result[f"by_{by}"]]


def evaluation_context(result: dict[str, Any]) -> str:
    return (
        f"{result['examples']:,} {result['split']} examples of {result['negatives']} (fingerprint "
        f"{result['fingerprint']}), at threshold {result['threshold']:.3f}. The filter altered "
        f"{result['altered_share']:.1%} of these outfits."
    )


def ndcg_table(ndcg: dict[str, list[float]]) -> Rows:
    top = len(ndcg["random"])
    ranks = sorted({rank for rank in (1, 3, 5, top) if rank <= top})
    return ["ranker", *(f"nDCG@{rank}" for rank in ranks)], [
        [name, *(curve[rank - 1] for rank in ranks)] for name, curve in ndcg.items()
    ]


def estimates_table(estimates: Any) -> Rows:
    """From a frame with a value and its interval for each group and display type."""
    types = list(dict.fromkeys(estimates["display_type"]))
    cells: dict[str, dict[str, str]] = {}
    for row in estimates.itertuples():
        interval = f" ({row.low:.3f} to {row.high:.3f})" if row.low <= row.high else ""
        cells.setdefault(row.group, {})[row.display_type] = f"{row.value:.3f}{interval}"
    return ["", *types], [[group, *(found.get(name) for name in types)] for group, found in cells.items()]
