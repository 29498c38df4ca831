"""The data jobs through polyprep's Python API."""

import json

import numpy as np

import polyprep
from benchmarks.timing import Timed, best_of
from polyprep.curate.pools import Catalogue
from polyprep.curate.sampler import Sampler
from polyprep.display.logs import Log
from polyprep.display.preferences import fit_weights
from polyprep.display.settings import ClassifierSettings
from polyprep.workflows import rebuild


def stats(path: str) -> list[float]:
    found = rebuild.stats(path, split="all")
    return found.mean + found.std


def build(raw: str, out: str) -> list[float]:
    rebuild.build(raw, out, keep="all")
    return stats(out)


def refilter(dataset: str) -> None:
    rebuild.filter(dataset, keep="fashion+beauty")


def normalize(dataset: str, out: str, reference: str) -> None:
    rebuild.normalize(dataset, reference=json.loads(reference), write=out)


def negatives(path: str) -> Timed:
    dataset, rng = polyprep.Dataset(path), np.random.default_rng(0)
    sampler = Sampler(Catalogue.of(dataset), dataset.kept("train"), "k*", 7)
    seconds, drawn = best_of(3, lambda: sampler.draw(rng).outfits)
    return Timed(seconds, [len(drawn), len(drawn.rows)])


def choice(path: str) -> Timed:
    log = Log(path, [], ClassifierSettings())
    seconds, fit = best_of(3, lambda: fit_weights(log.tally(), log.tally(log.clicked), log.types))
    return Timed(seconds, [fit.weights["mannequin"], fit.weights["flat"]])
