"""Joining a catalogue's products to image files.

A path is only ever looked up among the files that the folder or archive holds, so none can lead out of it.
"""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from urllib.parse import unquote

from polyprep.sources.catalogue import Catalogue
from polyprep.sources.layouts import Matched, choose_among, unmatched_error
from polyprep.store.columns import is_missing
from polyprep.store.files import FileTree
from polyprep.store.members import Member

BY_PATH, BY_FILE_NAME, BY_ID = "the image column", "the image column's file name", "<product_id>"
URL = re.compile(r"[a-z][a-z0-9+.-]+://|//|data:|www\.", re.IGNORECASE)
NOT_REQUESTED = "a URL, which is never requested"
SAMPLE = 200  # paths that are tried to find where the table's paths begin


def _folded(name: str) -> str:
    """Disks differ in letter case, and in how they store accents."""
    return unicodedata.normalize("NFC", name).casefold()


def _stem(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0]


def _grouped(images: list[Member], key: Callable[[str], str]) -> dict[str, list[Member]]:
    groups = defaultdict(list)
    for member in images:
        groups[_folded(key(member.name))].append(member)
    return dict(groups)


def _best_rebasing(paths: list[str], by_file_name: dict[str, list[Member]]) -> tuple[str, str]:
    """A folder to take off the table's paths, and one to put before them. An archive often adds one, for instance."""
    votes = Counter({("", ""): 0})  # it wins a tie
    for path in paths[:: max(1, len(paths) // SAMPLE)]:
        for member in by_file_name.get(posixpath.basename(path), [])[:SAMPLE]:
            name = _folded(member.name)
            if f"/{name}".endswith(f"/{path}"):
                votes["", name.removesuffix(path)] += 1
            elif path.endswith(f"/{name}"):
                votes[path.removesuffix(name), ""] += 1
    return max(votes, key=votes.__getitem__)


def _tidy_path(cell: str) -> str:
    if URL.match(cell):  # a copy of it may lie here under the same file name
        return unquote(posixpath.basename(re.split("[?#]", cell)[0]))
    return posixpath.normpath(cell.replace("\\", "/"))


def _leads_outside(path: str) -> bool:
    return path.startswith(("../", "/")) or path[1:3] == ":/"


class _Photos:
    """The image files of a catalogue, by every key that a product may know one by."""

    def __init__(self, tree: FileTree, cells: list[str]) -> None:
        self.tree = tree
        self.images = tree.images()
        self.own_folders = tuple({f"{folder.as_posix()}/" for folder in (tree.path.absolute(), tree.path.resolve())})
        self.by_path = _grouped(self.images, str)
        self.by_file_name = _grouped(self.images, posixpath.basename)
        self.by_stem = _grouped(self.images, _stem)
        paths = [_folded(self._path(cell)) for cell in cells]
        self.cells_with_path = Counter(paths)
        self.taken_off, self.put_before = _best_rebasing([p for p in paths if not _leads_outside(p)], self.by_file_name)

    def _path(self, cell: str) -> str:
        path = _tidy_path(cell)
        return next((path.removeprefix(folder) for folder in self.own_folders if path.startswith(folder)), path)

    def _choose(self, namesakes: list[Member], spelling: str) -> Member:
        as_typed = [member for member in namesakes if spelling in member.name]
        return choose_among(self.tree, as_typed or namesakes)

    def by_cell(self, cell: str) -> tuple[Member | None, str]:
        """The file and its layout, or None and the reason."""
        path = self._path(cell)
        folded = _folded(path)
        is_url = bool(URL.match(cell))
        if _leads_outside(path):
            return None, "a path outside the folder"
        if is_url and self.cells_with_path[folded] > 1:  # so its file name does not tell it from other URLs
            return None, NOT_REQUESTED
        if folded.startswith(self.taken_off):
            rebased = self.put_before + folded.removeprefix(self.taken_off)
            if namesakes := self.by_path.get(rebased):
                return self._choose(namesakes, posixpath.basename(path)), BY_PATH
        if "/" not in path and (namesakes := self.by_file_name.get(folded) or self.by_stem.get(folded)):
            return self._choose(namesakes, path), BY_FILE_NAME
        return None, NOT_REQUESTED if is_url else "missing"

    def by_id(self, product_id: str, is_unique_in_any_case: bool) -> Member | None:
        namesakes = self.by_stem.get(_folded(product_id), [])
        if not is_unique_in_any_case:
            namesakes = [member for member in namesakes if _stem(member.name) == product_id]
        return self._choose(namesakes, product_id) if namesakes else None


def match_product_images(catalogue: Catalogue, tree: FileTree, required: bool) -> Matched:
    ids = catalogue.products["product_id"].to_pylist()
    cells = [None if is_missing(cell) else cell for cell in catalogue.image_paths.to_pylist()]
    photos = _Photos(tree, list(filter(None, dict.fromkeys(cells))))
    ids_in_any_case = Counter(map(_folded, ids))
    members: list[Member | None] = []
    layouts = Counter[str]()
    reasons = {}
    for row, (product_id, cell) in enumerate(zip(ids, cells, strict=True)):
        member, outcome = photos.by_cell(cell) if cell else (None, "missing")
        if member is None and (cell is None or URL.match(cell)):
            member = photos.by_id(product_id, ids_in_any_case[_folded(product_id)] == 1)
            outcome = BY_ID if member else outcome
        members.append(member)
        if member:
            layouts[outcome] += 1
        else:
            reasons[row] = outcome
    if not layouts and (required or len(photos.images) >= len(ids) / 2):
        example = next(filter(None, cells), None)
        expected = "<product_id>, or name the column that has their paths with --column image=NAME"
        if example:
            expected = f"as the image column does ({example!r:.80})"
        raise unmatched_error(tree, photos.images, expected)
    return Matched(members, dict(layouts), reasons)
