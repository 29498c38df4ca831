"""Choosing and writing a report."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from polyprep.reports.blocks import Page
from polyprep.store.dataset import Dataset
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.folder import Folder
from polyprep.store.settings import PathLike
from polyprep.store.stage import write_atomically

if TYPE_CHECKING:
    from polyprep.display.ranking import Reranking
    from polyprep.display.shares import Engagement


def _folder_page(folder: Folder) -> Page:
    # Imported by kind, so that a dataset's report does not wait for torch.
    if folder.kind == "dataset":
        from polyprep.reports.dataset_page import dataset_page

        return dataset_page(Dataset(folder))
    if folder.kind == "run":
        from polyprep.reports.run_page import run_page

        return run_page(folder.path)
    if folder.kind == "sweep":
        from polyprep.reports.sweep_page import sweep_page

        return sweep_page(folder)
    raise PolyprepError(f"{folder.path}: is a polyprep {folder.kind}; reports are for a dataset, run or sweep")


def report(subject: "PathLike | Engagement | Reranking", out: PathLike | None = None) -> Path:
    """Write one self-contained HTML file on a dataset, run or sweep (by default its `report.html`), or on a result
    of `display.engagement` or `display.rerank`."""
    if out is not None and Path(out).suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"{out}: a report's name must end in .html")
    if isinstance(subject, str | os.PathLike):
        page, path = _folder_page(Folder(subject)), Path(out or Path(subject, "report.html"))
    elif out is None:
        raise SettingsError("a report on a log needs `out`, the file to write")
    else:
        from polyprep.reports import display_pages as pages

        page = (
            pages.engagement_page(subject) if isinstance(subject, pages.Engagement) else pages.reranking_page(subject)
        )
        path = Path(out)
    write_atomically(path, page.html().encode())
    return path
