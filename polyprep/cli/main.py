"""The `polyprep` command: its subcommands, notes and exit statuses."""

import logging
import os
import sys
import warnings
from typing import Any, NoReturn

import click

import polyprep
from polyprep.cli import data, display, model
from polyprep.cli.options import example
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.parallel import collect_garbage_rarely

QUIET_LIBRARIES = {
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
}


class _Notes(logging.Handler):
    """Prints the library's log to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        # Looked up at each call: a progress bar swaps the stream, to keep notes above itself.
        print(record.getMessage(), file=sys.stderr, flush=True)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(" ".join(message.splitlines()), err=True)
    sys.exit(status)


class _Polyprep(click.Group):
    """Turns each error that a user can cause into one line and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PolyprepError as error:
            _fail(f"Error: {error}", 2 if isinstance(error, SettingsError) else 1)
        except BrokenPipeError:
            raise  # Click ends quietly
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            _fail(f"Error: {where}{error.strerror or error}; fix that and run the command again", 1)
        except KeyboardInterrupt:
            _fail("Interrupted. Run the command again to resume.", 130)


@click.group(
    cls=_Polyprep,
    commands=[model.demo, *data.COMMANDS, *model.COMMANDS, display.display],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=example("demo out", "build downloads/polyvore data/maryland", "train data/maryland runs/first"),
)
@click.version_option(polyprep.__version__, prog_name="polyprep")
def main() -> None:
    """Build outfit datasets from Polyvore or a catalogue, draw negatives, and train the OutfitTransformer."""
    for name, value in QUIET_LIBRARIES.items():
        os.environ.setdefault(name, value)
    # The decoder has its own limit on size, and reports each photo that it cannot use.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    log.handlers = [_Notes()]
    log.setLevel(logging.INFO)
    log.propagate = False


def run() -> None:
    """The entry point of the process."""
    collect_garbage_rarely()
    main(prog_name="polyprep")
