"""Joining items to image files, whichever way a mirror names them."""

import re
from collections import defaultdict
from typing import NamedTuple

from polyprep.sources.benchmarks import use_names
from polyprep.sources.labels import Dump
from polyprep.store.errors import PolyprepError
from polyprep.store.files import IMAGE_SUFFIXES, FileTree, Member

BY_FOLDER, BY_NAME, BY_PRODUCT = "<set_id>/<index>", "<category>/<set_id>_<index>", "<tid>"
_NUMBERED = re.compile(r"(?:(?:^|/)0*(\d+)/|^|/)0*(\d+)(?:_0*(\d+))?\.\w+$")


class Matched(NamedTuple):
    """The image file found for each item."""

    members: list[Member | None]  # one for each item
    layouts: dict[str, int]  # how many items each layout covers


def _files_by_layout(tree: FileTree) -> dict[str, dict[str, list[Member]]]:
    found: dict[str, dict[str, list[Member]]] = {name: defaultdict(list) for name in (BY_FOLDER, BY_NAME, BY_PRODUCT)}
    for member in tree.members:
        if member.is_image and (match := _NUMBERED.search(member.name)):
            folder, number, index = match.groups()
            if index:
                found[BY_NAME][f"{number}_{index}"].append(member)
            elif folder and len(number) <= 3:
                found[BY_FOLDER][f"{folder}_{number}"].append(member)
            else:
                found[BY_PRODUCT][number].append(member)
    return found


def _choose(tree: FileTree, namesakes: list[Member]) -> Member:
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


def match_images(dump: Dump, tree: FileTree, required: bool) -> Matched:
    uses = use_names(dump.items).to_pylist()
    keys = {BY_FOLDER: uses, BY_NAME: uses, BY_PRODUCT: dump.tids.to_pylist()}
    files = _files_by_layout(tree)
    members: list[Member | None] = [None] * len(uses)
    layouts = {}
    for layout in sorted(files, key=lambda layout: -len(files[layout])):
        rows = [row for row, key in enumerate(keys[layout]) if key in files[layout] and members[row] is None]
        for row in rows:
            members[row] = _choose(tree, files[layout][keys[layout][row]])
        if rows:
            layouts[layout] = len(rows)
    images = [member for member in tree.members if member.is_image]
    # A stray figure beside the labels is no reason to stop; a folder of photos that match nothing is.
    if not layouts and (required or any(files.values()) or len(images) >= len(uses) / 2):
        seen = f"the first is {images[0].name}" if images else "it holds none"
        raise PolyprepError(
            f"{tree.path}: no image belongs to an item ({seen}); name them {' or '.join(keys)}, or pass --no-images"
        )
    return Matched(members, layouts)
