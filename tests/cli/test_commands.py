import ast
import re
import subprocess
import sys

import click
import pytest

import polyprep
from polyprep.cli.main import main
from tests.support import ROOT, cli, cli_error, cli_json, spawn

LAYERS = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)  # from the top down
COMMANDS = [[name] for name in main.commands] + [["display", name] for name in main.commands["display"].commands]


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_each_command_has_an_example_described_flags_and_a_public_function(words):
    assert f"polyprep {' '.join(words)} " in cli(*words, "--help").stdout.partition("Example:")[2]
    command, function = main, polyprep
    for word in words:
        command, function = command.commands[word], getattr(function, word)
    assert function.__doc__
    assert all(option.help for option in command.params if isinstance(option, click.Option))


def test_imports_point_one_way():
    assert {path.parent.name for path in ROOT.glob("polyprep/*/__init__.py")} == set(LAYERS)
    for path in ROOT.glob("polyprep/*/*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        names = [f"{node.module}.{a.name}" for node in nodes if isinstance(node, ast.ImportFrom) for a in node.names]
        names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        used = {name.split(".")[1] for name in names if name.startswith("polyprep.")}
        assert used <= set(LAYERS[LAYERS.index(path.parent.name) :]), path


@pytest.mark.slow
def test_data_commands_never_import_torch_and_help_not_even_numpy(raw, out):
    program = f"""
import sys
from polyprep.cli.main import main
main(["build", "--help"], standalone_mode=False)
assert "numpy" not in sys.modules
main(["build", {str(raw)!r}, {str(out)!r}], standalone_mode=False)
for name in ("stats", "verify", "audit", "report"):
    main([name, {str(out)!r}], standalone_mode=False)
main(["display", "simulate", {f"{out}.csv"!r}, "--searches", "50"], standalone_mode=False)
for name in ("engagement", "choice", "rerank"):
    main(["display", name, {f"{out}.csv"!r}], standalone_mode=False)
assert "torch" not in sys.modules
"""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def test_output_that_is_not_a_terminal_stays_clean(run):
    scored = spawn("score", run, "--item", "-", "lace blouse", "--item", "-", "maxi skirt")
    assert (scored.stderr, "\x1b" in scored.stdout, scored.stdout.count("\n")) == ("", False, 2)


def test_mistakes_get_a_suggestion_or_the_choices(built):
    assert "'build'" in cli("biuld", status=2).stderr
    assert "--keep" in cli("filter", built, "--kep", "all", status=2).stderr
    assert "'fashion+beauty'" in cli_error("filter", built, "--keep", "fasion", status=2)
    assert "key=value" in cli_error("train", built, "run", "--set", "epochs", status=2)
    assert "it does not exist" in cli_error("filter", built / "absent")
    assert "expected a polyprep run, found a polyprep dataset" in cli_error("evaluate", built)


def test_info_and_version(built, run):
    assert cli_json("info", built)["steps"]["convert"]["summary"]["outfits"] == {"train": 56, "valid": 12, "test": 12}
    assert "best_epoch" in cli("info", run).stdout
    assert polyprep.__version__ in cli("--version").stdout
