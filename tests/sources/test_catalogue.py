"""A shop's own two tables and photos."""

import shutil

import mlcroissant
import pandas as pd
import pytest

import polyprep
from tests.support import (
    ROOT,
    cli,
    cli_error,
    cli_json,
    contents,
    noise,
    pooled_moments,
    read_json,
    write_catalogue,
    write_table,
)

OUTFITS = [["007", "b1", "c1"], ["7", "b2", "c2"], ["a3", "b3", "c3"], ["a4", "b4", "c1"]]


def edit_table(path, change):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    change(table).to_csv(path, index=False)


def tables_of(dataset):
    return {name: sha256 for name, sha256 in contents(dataset).items() if name.endswith((".parquet", ".jpg"))}


def test_ids_and_text_stay_as_typed(tmp_path, out):
    names = {"007": "Slim&regular &copy; fit"}
    raw = write_catalogue(
        tmp_path / "shop", OUTFITS, category=lambda _: 200, name=names.get, Fabric=str.upper, photo=len
    )
    with (raw / "products.csv").open("a") as file:
        file.write("NA,200,in no outfit,,\n")
    dataset = polyprep.build(raw, out, shares=[1, 0, 0])
    products = dataset.table("products").to_pylist()
    assert [product["product_id"] for product in products[::3]] == ["007", "7", "a3", "a4"]
    assert (products[-1]["product_id"], products[1]["fabric"], products[0]["attribute_photo"]) == ("NA", "B1", "3")
    kept = dataset.table("kept_outfits").to_pydict()
    assert (kept["outfit_id"], kept["product_ids"]) == (["o0", "o1", "o2", "o3"], OUTFITS)
    assert dataset.table("negatives/k7-star")["product_ids"][0].as_py() == OUTFITS[0]
    exported = read_json(out / "outfit_transformer/item_metadata.json")[0]
    assert (exported["product_id"], exported["title"], exported["category_id"]) == ("007", names["007"], 200)
    assert polyprep.verify(out).faults == []


def test_no_outfit_is_cut_and_its_rows_may_be_anywhere(tmp_path, out):
    raw = write_catalogue(tmp_path / "shop", [[f"a{n}" for n in range(12)]])
    rows = [{"Look": 5 + n % 2, "product_id": f"a{n}", "slot": n, "stylist": "xy"[n % 2]} for n in range(12)]
    rows += [{"Look": 5, "product_id": f"a{n}", "slot": n} for n in (1, 3, 5, 7)]
    rows[0] |= {"split": "Training", "likes": "1,200", "name": "five"}
    rows[3] |= {"split": "VAL"}
    write_table(raw / "outfits.csv", rows)
    dataset = polyprep.build(raw, out, column={"outfit_id": "look"})
    assert dataset.table("outfits", ["set_id", "split", "likes", "name", "extra"]).to_pydict() == {
        "set_id": [5, 6],
        "split": ["train", "valid"],
        "likes": [1200, None],
        "name": ["five", None],
        "extra": ['{"stylist": "x"}', '{"stylist": "y"}'],
    }
    assert dataset.kept().sizes.tolist() == [10, 6]
    assert dataset.table("items")["extra"][1].as_py() == '{"slot": "2"}'


@pytest.mark.parametrize(
    ("table", "change", "words"),
    [
        (
            "outfits",
            lambda t: t.replace("a3", "A-3"),
            "outfit 'o2' names an unknown product, 'A-3'; did you mean 'a3'?",
        ),
        (
            "products",
            lambda t: t.replace("7", "07x").replace("007", "0007"),
            "'007' (and so do 1 more rows); did you mean '0007'",
        ),
        ("products", lambda t: t.replace("c2", "b1"), "data row 6: repeats the product id 'b1' of row 2"),
        (
            "products",
            lambda t: pd.concat([t, pd.DataFrame({"product_id": ["Total"]})]),
            "data row 12: 'Total' looks like a row of totals",
        ),
        ("products", lambda t: t.rename(columns={"category": "Categry"}), "did you mean 'categry'?"),
        ("outfits", lambda t: t.replace("o1", ""), "data row 4: its outfit_id is empty"),
        ("outfits", lambda t: t.assign(split="holdout"), "'holdout', which is not train, valid or test"),
        ("outfits", lambda t: t.assign(split=["train", "test"] * 6), "'o0' has two values for split"),
        ("outfits", lambda t: t.assign(split=["train"] * 9 + [""] * 3), "'o3' has no split, though others do"),
        ("outfits", lambda t: t.assign(likes="many"), "likes 'many' is neither"),
        ("outfits", lambda t: pd.concat([t] * 34), "102 items, more than the limit of 100"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, out, table, change, words):
    raw = write_catalogue(tmp_path / "shop", OUTFITS)
    edit_table(raw / f"{table}.csv", change)
    error = cli_error("build", raw, out)
    assert (words in error, str(raw) in error, out.exists()) == (True, True, False), error


def test_a_name_is_the_outfits_unless_it_varies_within_most(tmp_path, out):
    raw = write_catalogue(tmp_path / "shop", OUTFITS)
    edit_table(
        raw / "outfits.csv", lambda t: t.assign(name=[*t["outfit_id"][:-1], "a slip"], description=t["product_id"])
    )
    dataset = polyprep.build(raw, out, shares=[1, 0, 0])
    assert dataset.table("outfits", ["name", "description"]).to_pylist()[-1] == {"name": "o3", "description": None}
    assert dataset.table("items")["extra"][-1].as_py() == '{"name": "a slip", "description": "c1"}'


def test_a_wrong_role_column_or_table_gets_the_nearest_match(shop, own_shop, out):
    assert "did you mean 'category'" in cli_error("build", shop, out, "--column", "categry=x", status=2)
    assert "did you mean 'pattern'" in cli_error("build", shop, out, "--column", "semantic_category=patern")
    assert "did you mean 'products.csv'" in cli_error("build", shop, out, "--products", shop / "product.csv")
    (own_shop / "outfits.csv").rename(own_shop / "looks.csv")
    assert "--outfits. It holds looks.csv, products.csv" in cli_error("build", own_shop, out)


@pytest.mark.parametrize("form", ["xlsx", "parquet", "semicolons", "other names", "zip", "photos apart", "no column"])
def test_other_forms_give_the_same_tables(own_shop, built_shop, tmp_path, out, form):
    raw, flags = own_shop, []
    products, outfits = (pd.read_csv(raw / f"{name}.csv") for name in ("products", "outfits"))
    (raw / "products.csv").unlink()
    if form == "xlsx":
        products.to_excel(raw / "Products.xlsx", index=False, startrow=2)
    elif form == "parquet":
        products.astype({"category": "category"}).to_parquet(raw / "products.parquet")
    elif form == "semicolons":
        products.loc[5, "category"] = products.loc[5, "category"].upper()
        products["image"] = ".\\" + products["image"].str.upper().str.replace("/", "\\")
        products.to_csv(raw / "products.csv", sep=";", index=False, encoding="utf-8-sig")
    elif form == "other names":
        products.rename(columns={"product_id": "SKU", "name": "Title"}).to_csv(
            tmp_path / "feed.tsv", sep="\t", index=False
        )
        outfits.rename(columns={"product_id": "Article no"}).to_csv(raw / "outfits.csv", index=False)
        flags = ["--products", tmp_path / "feed.tsv", "--column", "name=title", "--column", "product_id=sku"]
        flags += ["--column", "outfits.product_id=Article no"]
    else:
        products.drop(columns=["image"] * (form == "no column")).to_csv(raw / "products.csv", index=False)
    if form == "zip":
        raw = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "shop")
    elif form == "photos apart":
        flags = ["--images", shutil.make_archive(tmp_path / "packed", "gztar", raw, "photos")]
        shutil.rmtree(raw / "photos")
    cli("build", raw, out, *flags)
    assert tables_of(out) == tables_of(built_shop)
    assert "up to date" in cli("build", raw, out).stderr


def test_a_rerun_from_another_folder_reads_that_folders_tables(tmp_path, out):
    for name, outfits in (("first", OUTFITS), ("second", OUTFITS[:3])):
        (write_catalogue(tmp_path / name, outfits) / "outfits.csv").rename(tmp_path / name / "looks.csv")
    polyprep.build(tmp_path / "first", out, outfits=tmp_path / "first/looks.csv")
    assert len(polyprep.build(tmp_path / "second", out).table("outfits")) == 3


def test_a_path_cannot_leave_the_folder_and_a_url_is_not_requested(tmp_path, out):
    raw = tmp_path / "shop"
    cells = {
        "007": "../secret.jpg",
        "b1": str(tmp_path / "secret.jpg"),
        "c1": "https://cdn.invalid/x/gone.jpg",
        "7": "https://cdn.invalid/x/my%20copy.jpg?width=9",
        "b2": str(raw / "blue/front.jpg"),
        "c2": "red/front.jpg",
        "a3": "",
    }
    write_catalogue(raw, OUTFITS, image=lambda key: cells.get(key, "blue/front.jpg"))
    (raw / "blue").mkdir()
    for seed, name in enumerate(["../secret.jpg", "my copy.jpg", "blue/front.jpg", "blue/a3.png"]):
        noise(seed).save(raw / name)
    result = cli("build", raw, out, "--max-missing", 1)
    products = polyprep.Dataset(out).table("products").to_pylist()[:7]
    assert [product["image_file"] or product["image_error"] for product in products] == [
        "a path outside the folder",
        "a path outside the folder",
        "a URL, which is never requested",
        "my copy.jpg",
        "blue/front.jpg",
        "missing",
        "blue/a3.png",
    ]
    assert "product c2 (missing)" in result.stderr


def test_a_photo_is_stored_and_decoded_once_and_counts_for_each_use(own_shop, out, monkeypatch):
    first, second = sorted((own_shop / "photos").iterdir())[:2]
    shutil.copy(first, second)
    decoded, decode = [], polyprep.sources.photo_pass.decode
    monkeypatch.setattr("polyprep.sources.photo_pass.decode", lambda data: decoded.append(data) or decode(data))
    dataset = polyprep.build(own_shop, out)
    assert len(decoded) == len(dataset.table("photos")) == dataset.source.products - 1
    assert dataset.photos([first.stem, second.stem]) == [first.read_bytes()] * 2
    uses = dataset.table("kept_items", split="train")["product_id"].to_pylist()
    mean, _ = pooled_moments(own_shop / f"photos/{product_id}.jpg" for product_id in uses)
    assert polyprep.stats(out).mean == pytest.approx(mean)


def test_one_photo_is_read_without_its_shard(shop, built_shop, tmp_path):
    dataset = polyprep.Dataset(shutil.copytree(built_shop, tmp_path / "dataset"))
    wanted, other = sorted((shop / "photos").iterdir())[:2]
    shard = dataset.path / "photos/part-00000.parquet"
    shard.write_bytes(shard.read_bytes().replace(other.read_bytes(), bytes(other.stat().st_size)))
    assert dataset.photos([wanted.stem]) == [wanted.read_bytes()]
    with pytest.raises(polyprep.PolyprepError, match="damaged"):
        dataset.photos([other.stem])


def test_a_taxonomy_names_the_shops_categories(built_shop, tmp_path):
    dataset = shutil.copytree(built_shop, tmp_path / "dataset")
    rows = [{"category": "hats", "group": "other"}, {"category": "Boot", "group": "other"}]
    rows += [{"category": "Sneakers", "group": "fashion", "semantic_category": "shoes"}]
    result = cli("filter", dataset, "--taxonomy", write_table(tmp_path / "kinds.csv", rows))
    assert "no category Boot; did you mean 'Boots'?" in result.stderr
    kinds = set(polyprep.Dataset(dataset).table("kept_items")["semantic_category"].to_pylist())
    assert (kinds >= {"shoes", "Boots"}, kinds & {"Hats", "Sneakers"}) == (True, set())


@pytest.mark.slow
def test_the_card_and_the_report_do_not_say_polyvore(built_shop, tmp_path):
    page = polyprep.report(built_shop, tmp_path / "page.html")
    for path in (built_shop / "README.md", built_shop / "croissant.json", page):
        assert "polyvore" not in path.read_text().lower()
    assert not mlcroissant.Dataset(built_shop / "croissant.json").metadata.issues.errors


def test_the_recipe_builds_a_catalogue(shop, built_shop, out):
    dataset = polyprep.run(ROOT / "pipelines/catalogue.yaml", raw=shop, dataset=out)
    assert dataset.negative_sets == ["k7-star", "k7-star-any"]
    assert tables_of(out).items() > tables_of(built_shop).items()


def test_a_run_trains_on_it_and_shows_the_shops_ids(built_shop, tiny_clip, tmp_path, out):
    dataset = polyprep.Dataset(shutil.copytree(built_shop, tmp_path / "dataset"))
    polyprep.train(dataset, out, image_encoder=str(tiny_clip), text_encoder=str(tiny_clip), epochs=1)
    polyprep.evaluate(out, scores=tmp_path / "scores.csv")
    first = pd.read_csv(tmp_path / "scores.csv").iloc[0]
    outfit = dataset.table("kept_outfits", split="test").to_pylist()[0]
    assert first["outfit_id"] == outfit["outfit_id"] == polyprep.style(out)["outfit_id"][0]
    scored = cli_json("score", out, *(part for key in outfit["product_ids"] for part in ("--product", key)))
    assert (scored["score"], scored["items"]) == (pytest.approx(first["score"], abs=1e-4), outfit["product_ids"])
    assert "did you mean 'P1" in cli_error("score", out, "--product", "p-10001", "--product", "P10002")


def test_thousands_of_rare_categories_get_advice_and_a_small_model(tiny_clip, tmp_path, out):
    outfits = [[f"a{n}", f"b{n}", f"c{n}"] for n in range(1500)]
    raw = write_catalogue(tmp_path / "shop", outfits, category=lambda key: key[0] if key[0] == "a" else key, name=str)
    assert "--column category=NAME" in cli("build", raw, out, "--no-export").stderr
    trained = cli("train", out, tmp_path / "run", "--set", f"text_encoder={tiny_clip}", "--set", "epochs=1")
    assert "3,001 categories" in trained.stderr
    assert (tmp_path / "run/weights.safetensors").stat().st_size < 10e6


def test_a_category_with_odd_spaces_and_likes_with_an_exponent_read_as_the_clean_ones(tmp_path, out):
    spellings = {"a": "Tank tops", "b": "Tank tops", "c": "tank\N{NO-BREAK SPACE}tops", "d": "Tank  tops"}
    folder = write_catalogue(tmp_path / "shop", [list(spellings)], category=spellings.get)
    write_table(folder / "outfits.csv", [{"outfit_id": 1, "product_id": key, "likes": "1.5E+04"} for key in spellings])
    dataset = polyprep.convert(folder, out)
    assert list(dataset.category_names().values()) == ["Tank tops"]
    assert dataset.table("outfits")["likes"].to_pylist() == [15_000]
