"""Joining items to image files, whichever way a mirror names them."""

import re
from collections import defaultdict
from typing import NamedTuple

from polyprep.dataset.converted import use_names
from polyprep.sources.labels import Dump
from polyprep.sources.recognition import variant_in_path
from polyprep.store.errors import PolyprepError, some_of
from polyprep.store.files import FileTree
from polyprep.store.members import IMAGE_SUFFIXES, Member

BY_FOLDER, BY_NAME, BY_PRODUCT = "<set_id>/<index>", "<category>/<set_id>_<index>", "<tid>"
BY_OTHER_USE = "another use of the <tid>"
ARCHIVE_SUFFIXES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar", ".arrow")
_NUMBERED = re.compile(r"(?:(?:^|/)0*(\d+)/|^|/)0*(\d+)(?:_0*(\d+))?\.\w+$")


class Matched(NamedTuple):
    """The image file found for each item or, in a catalogue, each product."""

    members: list[Member | None]
    layouts: dict[str, int]  # how many each layout covers
    reasons: dict[int, str]  # for some of those without a file, a better one than "missing"


def _files_by_layout(images: list[Member]) -> dict[str, dict[str, list[Member]]]:
    found: dict[str, dict[str, list[Member]]] = {name: defaultdict(list) for name in (BY_FOLDER, BY_NAME, BY_PRODUCT)}
    for member in images:
        if match := _NUMBERED.search(member.name):
            folder, number, index = match.groups()
            if index:
                found[BY_NAME][f"{number}_{index}"].append(member)
            elif folder and len(number) <= 3:
                found[BY_FOLDER][f"{folder}_{number}"].append(member)
            else:
                found[BY_PRODUCT][number].append(member)
    return found


def choose_among(tree: FileTree, namesakes: list[Member]) -> Member:
    """Of several files for one item, the first suffix wins. Two with that suffix must be the same image."""
    if len(namesakes) == 1:
        return namesakes[0]
    by_suffix = ([member for member in namesakes if member.basename.endswith(suffix)] for suffix in IMAGE_SUFFIXES)
    first, *others = next(filter(None, by_suffix))
    for other in others:
        if other.size != first.size or other.read() != first.read():
            raise PolyprepError(
                f"{tree.path}: {first.name} and {other.name} are different images of one item; "
                "name the right folder with --images"
            )
    return first


def _share_among_uses(members: list[Member | None], tids: list[str | None]) -> int:
    """Give each item without a file that of another use of its product. Return how many gained one."""
    lacking = [row for row, member in enumerate(members) if member is None and tids[row]]
    if not lacking:
        return 0
    first_files = {tid: member for tid, member in zip(reversed(tids), reversed(members), strict=True) if member}
    for row in lacking:
        members[row] = first_files.get(tids[row])
    return sum(members[row] is not None for row in lacking)


def match_images(dump: Dump, tree: FileTree, required: bool) -> Matched:
    own_tables = [table for table in tree.photo_tables if variant_in_path(table.name) in (None, dump.variant)]
    images = tree.images(own_tables or tree.photo_tables)
    uses = use_names(dump.items).to_pylist()
    tids = dump.tids.to_pylist()
    keys = {BY_FOLDER: uses, BY_NAME: uses, BY_PRODUCT: tids}
    files = _files_by_layout(images)
    members: list[Member | None] = [None] * len(uses)
    layouts = {}
    for layout in sorted(files, key=lambda layout: -len(files[layout])):
        rows = [row for row, key in enumerate(keys[layout]) if key in files[layout] and members[row] is None]
        for row in rows:
            members[row] = choose_among(tree, files[layout][keys[layout][row]])
        if rows:
            layouts[layout] = len(rows)
    if shared := _share_among_uses(members, tids):
        layouts[BY_OTHER_USE] = shared
    # A stray figure beside the labels is no reason to stop; a folder of photos that match nothing is.
    if not layouts and (required or any(files.values()) or len(images) >= len(uses) / 2):
        raise unmatched_error(tree, images, " or ".join(keys))
    return Matched(members, layouts, {})


def passed_over(tree: FileTree) -> str:
    """The files in which a user may have expected images to be found."""
    archives = [name for name in tree.other_names if name.lower().endswith(ARCHIVE_SUFFIXES)]
    unmatched = [member.name for member in tree.members if member.is_image or member.is_parquet]
    return some_of(list(dict.fromkeys(archives + unmatched + tree.other_names)), 8)


def unmatched_error(tree: FileTree, images: list[Member], expected: str) -> PolyprepError:
    seen = f"the first is {images[0].name}" if images else "it holds none"
    if not images and (others := passed_over(tree)):
        seen += f", only {others}"
    return PolyprepError(
        f"{tree.path}: no image belongs to an item ({seen}); name them {expected}, or pass --no-images"
    )
