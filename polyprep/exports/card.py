"""The dataset card that Hugging Face `datasets` reads, and the Croissant record."""

from typing import Any

import pyarrow as pa
import yaml

from polyprep.dataset.reading import Dataset
from polyprep.dataset.tables import ITEMS, OUTFITS, PRODUCTS, unsplit_config
from polyprep.store.draft import Draft
from polyprep.store.settings import fingerprint
from polyprep.store.stage import Stage

VERSION = "4"
OUTPUTS = ["README.md", "croissant.json"]
HUB_SPLITS = {"train": "train", "valid": "validation", "test": "test"}
ORIGINS: dict[str, dict[str, Any]] = {
    "maryland": {
        "url": "https://github.com/xthan/polyvore-dataset",
        "license": "Labels: Apache-2.0. The photos belong to third parties.",
        "citeAs": "Han, Wu, Jiang and Davis. Learning Fashion Compatibility with Bidirectional LSTMs. ACM MM 2017.",
        "datePublished": "2017-01-01",
        "creator": ["Xintong Han", "Zuxuan Wu", "Yu-Gang Jiang", "Larry S. Davis"],
    },
    "polyvore-outfits": {
        "url": "https://github.com/mvasil/fashion-compatibility",
        "license": "For research and education only. The photos and metadata belong to third parties.",
        "citeAs": "Vasileva, Plummer, Dusad, Rajpal, Kumar and Forsyth. "
        "Learning Type-Aware Embeddings for Fashion Compatibility. ECCV 2018.",
        "datePublished": "2018-01-01",
        "creator": [
            "Mariya I. Vasileva",
            "Bryan A. Plummer",
            "Krishna Dusad",
            "Shreya Rajpal",
            "Ranjitha Kumar",
            "David Forsyth",
        ],
    },
}
CATALOGUE_TERMS = "Its owner sets the terms of use."
_CROISSANT_TERMS = (
    "citeAs column extract field fileObject fileProperty fileSet format includes isLiveDataset jsonPath key md5 "
    "parentField path recordSet references regex repeated replace samplingRate separator source subField transform "
    "equivalentProperty"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
} | {term: f"cr:{term}" for term in _CROISSANT_TERMS.split()}


def _unsplit_tables(dataset: Dataset) -> list[str]:
    return ["products", "photos"] if dataset.folder.files("photos") else ["products"]


def _configs(dataset: Dataset) -> dict[str, tuple[str, dict[str, int]]]:
    """Each config's table, and its rows by split."""
    configs = {"default": ("outfits", dataset.source.outfits)}
    if step := dataset.folder.steps.get("filter"):
        kept = {split: counts["outfits"]["kept"] for split, counts in step.summary["splits"].items()}
        configs["default"] = ("kept_outfits", kept)
    configs["items"] = ("items", dataset.source.items)
    for name in sorted(dataset.negative_sets):
        summary = dataset.negative_set(name).summary
        rows = {split: counts["positives"] + counts["negatives"] for split, counts in summary.items()}
        is_taken = name in configs or name in _unsplit_tables(dataset)
        configs[f"negatives-{name}" if is_taken else name] = (f"negatives/{name}", rows)
    return configs


def _title(dataset: Dataset) -> str:
    return "Catalogue outfits" if dataset.source.is_catalogue else "Polyvore outfits"


def _provenance(dataset: Dataset) -> list[str]:
    if dataset.source.is_catalogue:
        return [f"Built by polyprep from a catalogue of products and outfits. {CATALOGUE_TERMS}\n"]
    origin = ORIGINS[dataset.source.name]
    return [
        f"Rebuilt by polyprep from a dump in the layout of <{origin['url']}>. {origin['license']}\n",
        f"Cite: {origin['citeAs']}\n",
    ]


def _front_matter(dataset: Dataset) -> str:
    def description(table: str) -> dict[str, str]:
        """`datasets` keys its cache by this text, and never looks at the files again."""
        return {"description": f"Fingerprint {fingerprint([file.sha256 for file in dataset.folder.files(table)])}"}

    configs = []
    for name, (table, rows) in _configs(dataset).items():
        filled_splits = [split for split in rows if rows[split]]  # `datasets` refuses one with no rows
        files = [{"split": HUB_SPLITS[split], "path": f"{table}/{split}/*.parquet"} for split in filled_splits]
        if files:
            configs.append({"config_name": name, **description(table), "data_files": files})
    configs += [unsplit_config(table) | description(table) for table in _unsplit_tables(dataset)]
    return yaml.safe_dump({"pretty_name": _title(dataset), "configs": configs}, sort_keys=False)


def _card(dataset: Dataset) -> str:
    configs = _configs(dataset)
    lines = [
        f"---\n{_front_matter(dataset)}---\n",
        f"# {_title(dataset)}\n",
        *_provenance(dataset),
        f"| config | table | {' | '.join(dataset.splits)} |",
        "| --- | --- |" + " ---: |" * len(dataset.splits),
        *(f"| {name} | `{table}` | {' | '.join(map(str, rows.values()))} |" for name, (table, rows) in configs.items()),
        "\n`default` has a row for each outfit, `items` for each use of a product, a negative set for each example.",
        f"`products` has {dataset.source.products:,} rows, and an item's `product_row` is one of them.",
        *["`photos` has each distinct photo once, at the row that `photo` gives."] * dataset.has_images,
        "`data_manifest.yaml` records the settings, counts and hashes of every step.\n",
    ]
    return "\n".join(lines)


def _record_set(table: str, schema: pa.Schema) -> dict[str, Any]:
    def data_type(kind: pa.DataType) -> str:
        named = {pa.string(): "sc:Text", pa.bool_(): "sc:Boolean", pa.float64(): "sc:Float"}
        return named.get(kind, "sc:Integer")

    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{table}/{column.name}",
            "dataType": data_type(column.type),
            "source": {"fileSet": {"@id": f"{table}-files"}, "extract": {"column": column.name}},
        }
        for column in schema
    ]
    return {"@type": "cr:RecordSet", "@id": table, "field": fields}


def _credit(dataset: Dataset) -> dict[str, Any]:
    """Only its owner can name a catalogue's creator, address and date."""
    if dataset.source.is_catalogue:
        return {"license": CATALOGUE_TERMS, "creator": {"@type": "sc:Organization", "name": "The catalogue's owner"}}
    origin = ORIGINS[dataset.source.name]
    return origin | {"creator": [{"@type": "sc:Person", "name": name} for name in origin["creator"]]}


def _croissant(dataset: Dataset) -> dict[str, Any]:
    tables = dict.fromkeys(["outfits", "items", *(table for table, _ in _configs(dataset).values())])
    split_tables = tables if dataset.splits else {}
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": _title(dataset).lower().replace(" ", "-"),
        "description": f"{_title(dataset)} and their items, converted to Parquet by polyprep.",
        "version": "1.0.0",
        **_credit(dataset),
        "distribution": [
            {
                "@type": "cr:FileSet",
                "@id": f"{table}-files",
                "encodingFormat": "application/x-parquet",
                "includes": f"{table}/*/*.parquet" if table in split_tables else f"{table}/*.parquet",
            }
            for table in (*tables, *_unsplit_tables(dataset))
        ],
        "recordSet": [_record_set("outfits", OUTFITS), _record_set("items", ITEMS), _record_set("products", PRODUCTS)],
    }


def card_step(draft: Draft) -> None:
    dataset = Dataset(draft)

    def make(stage: Stage) -> dict[str, Any]:
        stage.write("README.md", _card(dataset).encode())
        stage.write_json("croissant.json", _croissant(dataset), indent=2)
        return {}

    needs = draft.fingerprints("convert", "filter", *(f"negatives/{name}" for name in sorted(dataset.negative_sets)))
    # People write in a dataset's card before they publish it.
    draft.step("card", make, version=VERSION, settings={}, needs=needs, outputs=OUTPUTS, editable=True)
