"""The data jobs through polyprep's Python API."""

import json

import numpy as np

import polyprep
from benchmarks.timing import Timed, best_of
from polyprep.curate.item_codes import ItemCodes
from polyprep.curate.sampler import Sampler
from polyprep.display.logs import SearchLog
from polyprep.display.preferences import fit_weights
from polyprep.display.settings import ClassifierSettings
from polyprep.workflows import building, inspection, single_steps


def function(name: str, given: str) -> Timed:
    """Any public function, with its arguments and keywords as JSON. What its own module imports is not timed."""
    arguments, keywords = json.loads(given)
    public = getattr(polyprep, name)
    return Timed(best_of(1, lambda: public(*arguments, **keywords)).seconds, None)


def stats(path: str) -> list[float]:
    found = inspection.stats(path, split="all")
    return found.mean + found.std


def build(raw: str, out: str) -> list[float]:
    building.build(raw, out, keep="all")
    return stats(out)


def convert(raw: str, out: str) -> list[float]:
    source = single_steps.convert(raw, out).source
    assert source.split
    return [source.split.groups, *(stats(out)[:3] if source.images else [])]


def refilter(dataset: str) -> None:
    single_steps.filter(dataset, keep="fashion+beauty", reset=True)


def normalize(dataset: str, out: str, reference: str) -> None:
    single_steps.normalize(dataset, reference=json.loads(reference), write=out)


def negatives(path: str) -> Timed:
    dataset = polyprep.Dataset(path)
    rng = np.random.default_rng(0)
    sampler = Sampler(ItemCodes.of(dataset), dataset.kept("train"), "k*", 7)
    seconds, drawn = best_of(3, lambda: sampler.draw(rng).outfits)
    return Timed(seconds, [len(drawn), len(drawn.rows)])


def choice(path: str) -> Timed:
    log = SearchLog(path, [], ClassifierSettings())
    seconds, fit = best_of(3, lambda: fit_weights(log.tally(), log.tally(log.clicked), log.types))
    return Timed(seconds, [fit.weights["mannequin"], fit.weights["flat"]])
