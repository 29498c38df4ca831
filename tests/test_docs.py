"""Every `sh` and `python` block of the README and the docs runs as written, after a small demo."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import polyprep
from polyprep.model.settings import TrainSettings
from tests.support import ROOT, cli

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("pipelines", "train"):
        shutil.copytree(ROOT / name, folder / name)
    polyprep.demo(folder / "out", outfits=30)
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


def test_every_recipe_key_is_documented():
    text = (ROOT / "docs/training.md").read_text()
    assert [key for key in TrainSettings.model_fields if f"`{key}" not in text] == []
