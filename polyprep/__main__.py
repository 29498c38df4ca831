"""Lets `python -m polyprep` and `torchrun -m polyprep` run the command."""

from polyprep.cli.main import run

run()
