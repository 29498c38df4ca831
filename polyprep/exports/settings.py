from pydantic import Field

from polyprep.curate.settings import DEFAULT_NEGATIVES
from polyprep.store.settings import Jobs


class ExportSettings(Jobs):
    negatives: str = Field(DEFAULT_NEGATIVES, description="Name of the negative set to export.")
