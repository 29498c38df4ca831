"""Why some items are no outfit, in words."""

import numpy as np
import torch

from polyprep.dataset.ragged import RaggedArray
from polyprep.training.feature_tables import OUTFITS_PER_PASS, FeatureTables
from polyprep.training.runs import Run


def _problem(repeats: np.ndarray, type_name: str, alike: int, size: int) -> str:
    if repeats.any():
        first, second = np.argwhere(repeats)[0] + 1
        return f"items {first} and {second} are the same"
    how_many = f"all {alike}" if alike == size else f"{alike} of the {size}"
    return f"{how_many} items look like one kind: {type_name}"


@torch.inference_mode()
def problems_of(run: Run, tables: FeatureTables, outfits: RaggedArray, composition: np.ndarray) -> list[str | None]:
    """A problem for each outfit whose `composition` logit is below 0."""
    problems: list[str | None] = [None] * len(outfits)
    failing = np.flatnonzero(composition < 0)
    if not (len(failing) and run.network.composition):
        return problems
    type_names = run.network.composition.type_names
    for some in np.array_split(failing, 1 + len(failing) // OUTFITS_PER_PASS[tables.device.type]):
        inputs = tables.gather(torch.from_numpy(outfits.take(some).padded()).to(tables.home))
        faults = (tensor.cpu().numpy() for tensor in run.network.faults(inputs))
        for number, repeats, commonest_type, alike, size in zip(some, *faults, strict=True):
            problems[number] = _problem(repeats, type_names[commonest_type], alike, size)
    return problems
