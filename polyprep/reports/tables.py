"""Results as a header and rows, for the terminal and for pages alike."""

from collections import Counter
from collections.abc import Mapping
from statistics import fmean, stdev
from typing import Any

Rows = tuple[list[str], list[list[Any]]]
METRICS = {"auc": "AUC", "accuracy": "accuracy", "precision": "precision", "recall": "recall", "f1": "F1"}
METRICS["fitb"] = "fill in the blank"
COMPARED = METRICS | {"recall@10": "recall@10", "new_recall@10": "recall@10, new"}
HEADLINES = ("auc", "fitb", "recall@10")  # those that need no threshold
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


def overlap_table(audit: Mapping[str, Any]) -> Rows:
    def shared(pair: dict[str, Any], kind: str) -> str:
        if pair[kind] is None:
            return "unknown"
        return f"{pair[kind]:,} ({pair[f'{kind}_share']:.1%} of {pair['splits'][1]} items)"

    def repeated(pair: dict[str, Any]) -> str:
        if pair["looks"] is None:
            return "unknown"
        return f"{pair['looks']:,} ({pair['looks_share']:.1%} of {pair['splits'][1]} outfits)"

    return ["splits", "shared products", "identical images", "repeated looks"], [
        [" and ".join(pair["splits"]), shared(pair, "products"), shared(pair, "images"), repeated(pair)]
        for pair in audit["overlap"]
    ]


def shortcuts_table(audit: Mapping[str, Any]) -> Rows:
    header = ["examples", "split", "rows", "size", "categories", "frequency", "backdrop", "words"]
    return header, [[row[name] for name in header] for row in audit["shortcuts"]]


def span(interval: Any) -> str | None:
    return f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else None


def metrics_table(result: Mapping[str, Any]) -> Rows:
    rows = [[label, result[name], span(result["intervals"][name])] for name, label in METRICS.items()]
    rows.append(["F1 of calling all compatible", result["baseline_f1"], ""])
    for name, value in result["benchmarks"].items():
        rows.append([f"original benchmark, {METRICS[name]}", value, ""])
    return ["metric", "value", "95% interval"], rows


def breakdown_table(result: Mapping[str, Any], by: str) -> Rows:
    return [by, "examples", "AUC", "accuracy"], [list(row.values()) for row in result[f"by_{by}"]]


def evaluation_context(result: Mapping[str, Any]) -> str:
    return (
        f"{result['examples']:,} {result['split']} examples of {result['negatives']} (fingerprint "
        f"{result['fingerprint']}), at threshold {result['threshold']:.3f}. The filter altered "
        f"{result['altered_share']:.1%} of these outfits."
    )


def retrieval_context(result: Mapping[str, Any]) -> str:
    blanks, new_blanks = result["retrieval"]["blanks"], result["retrieval"]["new_blanks"]
    return (
        f"Each of {blanks:,} items is looked for among all products of its category. "
        f"{new_blanks:,} are new: no training outfit holds them."
    )


def retrieval_table(result: Mapping[str, Any]) -> Rows:
    own = result["retrieval"]
    rows = [
        [name.replace("new_", "new products, "), own[name], span(interval)]
        + [baseline[name] for baseline in own["baselines"].values()]
        for name, interval in own["intervals"].items()
    ]
    published = dict(own["published_protocol"] or {})
    published.pop("categories", None)
    rows += [[f"Lin et al.'s protocol, {name}", value, "", "", ""] for name, value in published.items()]
    return ["retrieval", "value", "95% interval", *own["baselines"]], rows


def _difference_cells(mean: float, low: float, high: float) -> list[str]:
    return [f"{mean:+.4f}", f"{low:+.4f} to {high:+.4f}", "no" if low <= 0 <= high else "yes"]


def comparison_context(comparison: Mapping[str, Any]) -> str:
    return (
        f"{comparison['examples']:,} {comparison['split']} examples and {comparison['questions']:,} questions of "
        f"{comparison['negatives']} (fingerprint {comparison['fingerprint']})."
    )


def comparison_tables(comparison: Mapping[str, Any]) -> dict[str, Rows]:
    models = comparison["models"]
    metrics = [name for name in COMPARED if any(name in model["metrics"] for model in models)]
    values = [[model["name"], *(model["metrics"].get(name) for name in metrics)] for model in models]
    differences = [
        [COMPARED[name], model["name"], *_difference_cells(found["difference"], *found["interval"])]
        for name in metrics
        for model in models
        if (found := model["differences"].get(name)) and (name in HEADLINES or not model["is_baseline"])
    ]
    return {
        "Models, and baselines that learn nothing": (["model", *(COMPARED[name] for name in metrics)], values),
        f"Differences from {models[0]['name']}": (
            ["metric", "model", "difference", "95% interval", "beyond noise"],
            differences,
        ),
    }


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


def _over_seeds(runs: list[dict[str, Any]], key: str) -> str | None:
    values = [run[key] for run in runs if run[key] is not None]
    if not values:
        return None
    return f"{fmean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def sweep_tables(results: Mapping[str, Any]) -> dict[str, Rows]:
    variants: dict[str, list[dict[str, Any]]] = {}
    for run in results["runs"]:
        variants.setdefault(run["variant"], []).append(run)

    def table(columns: dict[str, str]) -> Rows:
        rows = [[name, *(_over_seeds(runs, key) for key in columns)] for name, runs in variants.items()]
        return ["variant", *columns.values()], rows

    losses = {
        f"{split}_{key}": f"{split} {name}"
        for key, name in (("loss", "loss"), ("f1", "F1"))
        for split in ("train", "valid")
    }
    header, rows = table(losses | {"valid_auc": "valid AUC"})
    for row, runs in zip(rows, variants.values(), strict=True):
        row[1:1] = [runs[0]["mean_replaced"], ", ".join(str(run["epoch"]) for run in runs)]
    tables = {
        "At the kept epoch (mean ± standard deviation over seeds)": (
            ["variant", "replaced", "epoch", *header[1:]],
            rows,
        ),
        "On test, each against its own negatives": table(METRICS),
    }
    sets = {key: key.removeprefix("auc_") for key in results["runs"][0] if key.startswith("auc_")}
    if len(sets) > 1:
        tables["Test AUC of every model on every set"] = table(sets)
    if results["differences"]:
        tables[f"Test AUC less that of {next(iter(variants))}"] = (
            ["variant", "difference", "95% interval", "beyond noise"],
            [[name, *_difference_cells(*found)] for name, found in results["differences"].items()],
        )
    return tables
