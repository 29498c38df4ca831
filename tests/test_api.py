"""The Python interface, as an editor, a type checker and `help()` see it."""

import inspect
import re
import subprocess
import sys

import pandas as pd
import pytest

import polyprep
from tests.support import ROOT
from tools.write_stubs import PACKAGES, stub_file, stub_of

FUNCTIONS = [
    value for package in PACKAGES for name in package.__all__ if inspect.isfunction(value := getattr(package, name))
]
A_USERS_PROGRAM = """
import polyprep

dataset = polyprep.build("raw", "data", taxonomy="mine.csv", strategy="k-star", display_type="flat")
auc: float | None = polyprep.evaluate("run", dataset=polyprep.negatives(dataset, k=3))["auc"]
polyprep.train(dataset, "run", "recipe.yaml", epochs=2, a=0, overwrite=True)
overall: float = polyprep.score("run", product=["a", "b"]).score
best = polyprep.complete("run", batch="outfits.csv")["product_id"]
polyprep.complete("run", product="a").outfit  # wrong
polyprep.build("raw", "data", min_item=3)  # wrong
polyprep.filter(dataset, keep="clothes")  # wrong
polyprep.train(dataset, "run", epochs="two")  # wrong
polyprep.evaluate("run")["acu"]  # wrong
polyprep.Scorer("run").score([], styles="boho")  # wrong
polyprep.display.rerank("log.csv").ndgc  # wrong
"""


@pytest.mark.parametrize(
    "function",
    [*FUNCTIONS, polyprep.Scorer.score, polyprep.Scorer.complete],
    ids=lambda function: function.__qualname__,
)
def test_help_gives_the_meaning_of_every_argument(function):
    parameters = inspect.signature(function).parameters
    assert all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values())
    explained = re.findall(r"^    (\w+): (?!None$)\S", inspect.getdoc(function).partition("Returns:")[0], re.MULTILINE)
    assert explained == [name for name in parameters if name != "self"]


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_the_stubs_are_up_to_date(package):
    assert stub_file(package).read_text() == stub_of(package), "run `make stubs`"


@pytest.mark.slow
def test_a_type_checker_catches_just_the_mistakes(tmp_path):
    (tmp_path / "program.py").write_text(A_USERS_PROGRAM)
    checked = subprocess.run([sys.executable, "-m", "mypy", tmp_path / "program.py"], cwd=ROOT, capture_output=True)
    flagged = {int(number) for number in re.findall(rb"program.py:(\d+): error", checked.stdout)}
    assert flagged == {number for number, line in enumerate(A_USERS_PROGRAM.splitlines(), 1) if "# wrong" in line}


def test_a_wrong_keyword_gets_a_suggestion(built, out):
    with pytest.raises(polyprep.SettingsError, match="did you mean 'min_items'"):
        polyprep.filter(dataset=built, min_item=3)


def test_a_dataset_serves_wherever_a_path_does(raw, tmp_path):
    dataset = polyprep.negatives(polyprep.build(raw, tmp_path / "dataset", export=False), k=3)
    normalized = polyprep.normalize(dataset, reference=dataset)
    assert polyprep.info(normalized)["steps"].keys() >= {"negatives/k3-star", "normalize"}
    assert polyprep.stats(dataset) == polyprep.stats(dataset.path)
    assert polyprep.verify(polyprep.export(dataset, tmp_path / "export")).faults == []
    assert len(pd.read_parquet(f"{dataset}/outfits")) == len(polyprep.Dataset(dataset).table("outfits")) == 80


@pytest.mark.slow
def test_importing_changes_no_warning_filter():
    # Its libraries add filters of their own, so only calls from polyprep's modules count.
    program = """
import importlib, pkgutil, sys, warnings
def watch(frame, event, _):
    if event == "call" and frame.f_code.co_name in ("filterwarnings", "simplefilter"):
        assert not frame.f_back.f_globals["__name__"].startswith("polyprep"), frame.f_back
import numpy, pandas, scipy.special, sklearn.svm, torch
sys.setprofile(watch)
import polyprep
for module in pkgutil.walk_packages(polyprep.__path__, "polyprep."):
    if module.name != "polyprep.__main__":
        importlib.import_module(module.name)
"""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
