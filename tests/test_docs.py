"""Every `sh` and `python` block of the README and the docs runs as written, after a small demo."""

import doctest
import inspect
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import polyprep
from polyprep.training.settings import TrainSettings
from tests.support import ROOT, cli

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("pipelines", "train"):
        shutil.copytree(ROOT / name, folder / name)
    polyprep.demo(folder / "out", outfits=30)
    for number, photo in enumerate(sorted(folder.glob("out/raw/images/*/*"))[:6]):
        labelled = folder / "labelled" / ("person", "flat")[number % 2]
        labelled.mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, labelled / f"{number}.jpg")
    return folder


def run_line(line):
    command, _, target = line.partition(" > ")
    program, *arguments = shlex.split(command, comments=True)
    if program != "polyprep":
        subprocess.run([program, *arguments], check=True)
        return
    printed = cli(*arguments).stdout
    assert printed
    if target:
        Path(target).write_text(printed)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_the_examples_run(checkout, page, monkeypatch):
    monkeypatch.chdir(checkout)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", checkout / "cache")
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                run_line(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            assert re.search(
                rf"^#+ {anchor.replace('-', '[ -]')}$", linked.read_text(), re.MULTILINE | re.IGNORECASE
            ), anchor


PUBLIC = [getattr(package, name) for package in (polyprep, polyprep.display) for name in package.__all__]
WITH_EXAMPLES = [
    *filter(inspect.isfunction, PUBLIC),
    polyprep.Dataset,
    polyprep.OutfitDataset,
    polyprep.Scorer,
    polyprep.Scorer.score,
    polyprep.Scorer.complete,
]


@pytest.mark.parametrize("public", WITH_EXAMPLES, ids=lambda public: public.__qualname__)
def test_the_example_in_each_docstring_runs(checkout, public, monkeypatch):
    monkeypatch.chdir(checkout)
    examples = doctest.DocTestParser().get_examples(inspect.getdoc(public))
    assert examples
    exec("".join(example.source for example in examples), {"polyprep": polyprep})


def test_every_recipe_key_is_documented():
    text = (ROOT / "docs/training.md").read_text()
    assert [key for key in TrainSettings.model_fields if not re.search(f"`{key}[`:]", text)] == []
