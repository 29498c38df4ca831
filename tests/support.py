"""Small dumps, folder snapshots and command runners for the tests."""

import csv
import ctypes
import hashlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.feather
from click.testing import CliRunner
from PIL import Image

from polyprep.cli.main import main

ROOT = Path(__file__).parent.parent
TOP, SKIRT, SHOES, BAG, LIPSTICK, SOFA = 21, 9, 49, 36, 200, 115

# Runs the CLI, and signals itself just before its nth change to a file whose path holds the given word.
_SELF_KILLING = """
import os, signal, sys
from polyprep.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
number, left, events, word, *arguments = sys.argv[1:]
left = int(left)
def hook(event, details):
    global left
    is_change = event != "open" or {"w", "x"} & set(str(details[1]))
    if event in events.split(",") and word in str(details[:2]) and is_change:
        left -= 1
        if left == 0:
            os.kill(os.getpid(), int(number))
sys.addaudithook(hook)
main(arguments)
"""


def cli(*arguments, status=0):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def cli_error(*arguments, status=1):
    """The one line of a failed command."""
    [line] = [line for line in cli(*arguments, status=status).stderr.splitlines() if line.startswith("Error")]
    return line


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def spawn(*arguments, **options):
    command = [sys.executable, "-m", "polyprep", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def spawn_and_signal(signal, nth, events, word, *arguments):
    command = [sys.executable, "-c", _SELF_KILLING, *map(str, (int(signal), nth, events, word, *arguments))]
    return subprocess.run(command, capture_output=True, text=True)


def visible_files(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path for path in files if ".polyprep" not in path.relative_to(folder).parts}


def contents(folder):
    return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in visible_files(folder).items()}


def write_times(folder):
    return {name: path.stat().st_mtime_ns for name, path in visible_files(folder).items()}


def outfit(set_id, *categories, tids=None, **fields):
    tids = tids or [set_id * 100 + index for index in range(len(categories))]
    items = [
        {"index": index, "name": f"thing {tid}", "categoryid": category, "image": f"http://x.invalid/?tid={tid}"}
        for index, (category, tid) in enumerate(zip(categories, tids, strict=True), 1)
    ]
    return {"set_id": str(set_id), "name": "a look", "desc": "described", "likes": 3, "items": items} | fields


def write_dump(folder, **splits):
    folder.mkdir(parents=True, exist_ok=True)
    for split, outfits in splits.items():
        (folder / f"{split}_no_dup.json").write_text(json.dumps(outfits))
    return folder


def write_metadata(folder, item_ids):
    kinds = ["tops", "shoes ", "jewellery"]
    records = {
        str(item_id): {
            "url_name": f"product {item_id}",
            "title": "",
            "category_id": str(115 + item_id % 3),  # furniture in the Maryland taxonomy
            "semantic_category": kinds[item_id % 3],
            "catgeories": ["Women"],
        }
        for item_id in item_ids
    }
    (folder / "polyvore_item_metadata.json").write_text(json.dumps(records))


def encoded(image, file_format="PNG", **options):
    data = io.BytesIO()
    image.save(data, file_format, **options)
    return data.getvalue()


def noise(seed, size=(24, 16)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8))


def pooled_moments(paths):
    pixels = np.concatenate([np.asarray(Image.open(path).convert("RGB")).reshape(-1, 3) for path in paths]) / 255
    return pixels.mean(axis=0), pixels.std(axis=0)


def cached_features(folder):
    """Every cached vector below a folder, by key."""
    tables = [pyarrow.feather.read_table(path) for path in sorted(Path(folder).rglob("*.arrow"))]
    return {row["key"]: np.array(row["features"]) for table in tables for row in table.to_pylist()}


def write_table(path, rows):
    """A CSV file, from a dict for each row."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_catalogue(folder, outfits, **product_columns):
    """From lists of product ids. A further column is given as a function of the id; `category` has a default."""
    product_columns = {"category": lambda product_id: str(product_id)[0]} | product_columns
    ids = dict.fromkeys(product_id for products in outfits for product_id in products)
    rows = [{"product_id": key} | {name: value(key) for name, value in product_columns.items()} for key in ids]
    write_table(folder / "products.csv", rows)
    uses = [{"outfit_id": f"o{n}", "product_id": key} for n, products in enumerate(outfits) for key in products]
    write_table(folder / "outfits.csv", uses)
    return folder


def obey_permissions():
    """Root ignores permissions, unless it gives up the capability to."""
    drop_capability, override_permissions = 24, 1
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(drop_capability, override_permissions, 0, 0, 0)


def read_json(path):
    return json.loads(Path(path).read_bytes())


def edit_json(path, change):
    values = read_json(path)
    change(values)
    Path(path).write_text(json.dumps(values))
