"""The audit's findings in words: which are high enough to matter, and what to do."""

import math
from typing import Any

NOTABLE_AUC = 0.6
STANDARD_ERRORS = 3  # above 0.5, so that chance in a small split raises no alarm
NOTABLE_REPEATS = 0.02
NOTABLE_OVERLAP = 0.5

CUES = {
    "size": ("The number of items", "Test on a set from `polyprep negatives`, which keeps each outfit's size."),
    "categories": (
        "The mix of categories",
        "To measure more than that, test on a set drawn with `polyprep negatives --same category`.",
    ),
    "frequency": (
        "How often the products are used",
        "A few products dominate their categories; use coarser categories, or `polyprep negatives --same type`.",
    ),
    "backdrop": (
        "The photos' backdrop colour",
        "A model can score by photo shoot and not by clothes; draw negatives from one shoot, with "
        "`polyprep negatives --within COLUMN` and a product column such as the season.",
    ),
    "words": (
        "The sharing of words between item names",
        "Colours are a fair signal, but a brand or collection is not; for those, use `polyprep negatives --within "
        "COLUMN`, or train with text_encoder=none.",
    ),
}


def _is_notable(auc: float | None, examples: int) -> bool:
    standard_error = 1 / math.sqrt(3 * max(1, examples))  # of an AUC of 0.5, with equal shares of the labels
    return auc is not None and auc >= max(NOTABLE_AUC, 0.5 + STANDARD_ERRORS * standard_error)


def advice_on(overlap: list[dict[str, Any]], shortcuts: list[dict[str, Any]]) -> list[str]:
    advice = []
    for pair in overlap:
        first, second = pair["splits"]
        if first == "train" and (pair["looks_share"] or 0) >= NOTABLE_REPEATS:
            advice.append(
                f"{pair['looks_share']:.0%} of the {second} outfits repeat a look of train, so figures there partly "
                "measure memory. `polyprep split --by outfit` keeps each look in one split."
            )
        if pair["splits"] == ["train", "test"] and (pair["products_share"] or 0) >= NOTABLE_OVERLAP:
            advice.append(
                f"{pair['products_share']:.0%} of the test items are products of train, so figures will be lower on "
                "new products. `polyprep split --by product` measures those."
            )
    for cue, (subject, remedy) in CUES.items():
        notable = [row for row in shortcuts if _is_notable(row[cue], row["rows"])]
        for examples in dict.fromkeys(row["examples"] for row in notable):
            worst = max((row for row in notable if row["examples"] == examples), key=lambda row: row[cue])
            advice.append(
                f"{subject} alone tells real outfits from negatives in {examples}, with AUC {worst[cue]:.2f} on "
                f"{worst['split']}. {remedy}"
            )
    return advice
