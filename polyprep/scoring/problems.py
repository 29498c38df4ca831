"""Why some items are no outfit, in words."""

import numpy as np
import torch

from polyprep.dataset.ragged import RaggedArray
from polyprep.training.feature_tables import OUTFITS_PER_PASS, FeatureTables
from polyprep.training.runs import Run


def _problem(type_chances: np.ndarray, repeats: np.ndarray, places: np.ndarray, type_names: list[str]) -> str:
    """`type_chances` is (places, types), and `places` has those that the run could read."""
    if repeats.any():
        first, second = np.argwhere(repeats)[0] + 1
        return f"items {first} and {second} are the same"
    guesses = type_chances[places].argmax(axis=1)
    commonest = type_chances[places].sum(axis=0).argmax()
    alike = int((guesses == commonest).sum())
    if 2 * alike > len(places):
        how_many = f"all {alike}" if alike == len(places) else f"{alike} of the {len(places)}"
        return f"{how_many} items look like one kind: {type_names[commonest]}"
    return f"these kinds of item make no outfit: {', '.join(type_names[guess] for guess in guesses)}"


@torch.inference_mode()
def problems_of(run: Run, tables: FeatureTables, outfits: RaggedArray, composition: np.ndarray) -> list[str | None]:
    """A problem for each outfit whose `composition` logit is below 0."""
    problems: list[str | None] = [None] * len(outfits)
    failing = np.flatnonzero(composition < 0)
    if not len(failing):
        return problems
    type_names, type_of_category = np.unique([kind for _, kind in run.record.categories], return_inverse=True)
    has_type = np.eye(len(type_names), dtype=np.float32)[type_of_category]  # (categories, types)
    for some in np.array_split(failing, 1 + len(failing) // OUTFITS_PER_PASS[tables.device.type]):
        inputs = tables.gather(torch.from_numpy(outfits.take(some).padded()).to(tables.home))
        chances, repeats = (tensor.cpu().numpy() for tensor in run.network.composition_facts(inputs))
        facts = zip(some, chances @ has_type, repeats, inputs["mask"].cpu().numpy(), strict=True)
        for number, type_chances, own_repeats, mask in facts:
            problems[number] = _problem(type_chances, own_repeats, np.flatnonzero(mask), type_names.tolist())
    return problems
