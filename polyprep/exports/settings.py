"""The settings of exports."""

from pydantic import Field

from polyprep.curate.settings import DEFAULT_NEGATIVES
from polyprep.store.settings import Jobs


class ExportSettings(Jobs):
    """The settings of `export`."""

    negatives: str = Field(DEFAULT_NEGATIVES, description="Name of the negative set to export.")
