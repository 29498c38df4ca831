"""Choosing and writing a report."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from polyprep.dataset.migration import open_folder
from polyprep.dataset.reading import Dataset
from polyprep.reports.blocks import Page
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.folder import REPORT, Folder
from polyprep.store.outputs import OutputFile, is_stream
from polyprep.store.ownership import is_as_written, keep_edited_copy
from polyprep.store.settings import PathLike

if TYPE_CHECKING:
    from polyprep.display.engagement_tables import Engagement
    from polyprep.display.ranking import Reranking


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


def report_file(out: PathLike, *inputs: PathLike) -> OutputFile:
    if Path(out).suffix.lower() not in (".html", ".htm") and not is_stream(Path(out)):
        raise SettingsError(f"{out}: a report's name must end in .html")
    return OutputFile(out, *inputs)


def report(subject: "PathLike | Engagement | Reranking", out: PathLike | None = None) -> Path:
    """Write one self-contained HTML page.

    Args:
        subject: A dataset, run or sweep, or a result of `display.engagement` or `display.rerank`.
        out: The file to write. For a folder, it is by default that folder's `report.html`.

    Returns:
        The page's path.

    Example:
        >>> page = polyprep.report("out/run", "run.html")
    """
    if not isinstance(subject, str | os.PathLike):
        if out is None:
            raise SettingsError("a report on a log needs `out`, the file to write")
        from polyprep.reports import display_pages as pages

        output = report_file(out, subject.source)
        if isinstance(subject, pages.Engagement):
            page = pages.engagement_page(subject)
        else:
            page = pages.reranking_page(subject)
        output.write(page.html().encode())
        return output.path

    folder = open_folder(subject)
    own_page = Path(subject, REPORT)
    if out is None and own_page.is_file() and not own_page.is_symlink() and not is_as_written(own_page):
        keep_edited_copy(own_page)
        own_page.unlink()
    output = report_file(out or own_page)
    if folder.kind == "dataset":
        Dataset(folder).refuse_in_dump(out)
    page = _folder_page(folder)
    folder.require_unchanged()
    output.write(page.html().encode())
    return output.path
