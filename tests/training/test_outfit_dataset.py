import io

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader, DistributedSampler

import polyprep
from polyprep import OutfitDataset, collate
from polyprep.images.decoder import square
from tests.support import cached_features, contents, write_catalogue

BARE = {"image_encoder": "none", "text_encoder": "none"}


def outfits_of(batches):
    return [
        rows[mask].tolist() for batch in batches for rows, mask in zip(batch["item_rows"], batch["mask"], strict=True)
    ]


def test_a_stored_set_comes_with_its_labels_weights_categories_and_ids(built):
    dataset, data = polyprep.Dataset(built), OutfitDataset(built, "test", questions=True, b=5, **BARE)
    batch, listed = collate(list(data)), polyprep.examples(built).groupby("example_id", sort=False)
    items = dataset.table("items").to_pandas()
    assert [items["item_id"][rows].tolist() for rows in outfits_of([batch])] == listed["item_id"].agg(list).tolist()
    assert (batch["example_id"], batch["label"].tolist()) == (list(listed.groups), listed["label"].first().tolist())
    likes = np.asarray(dataset.table("negatives/k7-star", split="test")["likes"])
    assert batch["weight"][: len(likes)].numpy() == pytest.approx(1 + np.log(1 + likes / 5))
    names = items["category_id"].map(dataset.category_names()).to_numpy()[batch["item_rows"]]
    assert (np.array(data.category_names)[batch["categories"]] == np.where(batch["mask"], names, "")).all()


def test_fresh_negatives_change_with_the_epoch_repeat_for_a_seed_and_write_nothing(built):
    def epochs(seed, **options):
        data = OutfitDataset(built, strategy="k**", k=1, per_outfit=2, seed=seed, **BARE)
        loader, drawn = DataLoader(data, 16, collate_fn=collate, **options), []
        for epoch in (0, 1, 0):
            data.set_epoch(epoch)
            drawn.append(outfits_of(loader))
        return drawn

    before = contents(built)
    first, second, again = epochs(seed=0)
    assert (first == again, first[::3] == second[::3], first == second, first == epochs(seed=1)[0]) == (
        True,
        True,
        False,
        False,
    )
    assert all(
        real[:-1] == drawn[:-1] and real[-1] != drawn[-1] for real, drawn in zip(second[::3], second[2::3], strict=True)
    )
    assert epochs(seed=0, num_workers=2, persistent_workers=True) == [first, second, again]
    assert contents(built) == before


@pytest.mark.slow
def test_spawned_workers_and_processes_share_out_one_epoch(built):
    def share(rank, **options):
        data = OutfitDataset(built, strategy="k", photo_size=8, **BARE)
        data.set_epoch(3)
        sampler = DistributedSampler(data, num_replicas=2, rank=rank)
        return data, outfits_of(DataLoader(data, 8, sampler=sampler, collate_fn=collate, **options))

    (data, first), (_, second) = share(0), share(1, num_workers=1, multiprocessing_context="spawn")
    assert sorted(first + second) == sorted(outfits_of([collate(list(data))]))


def test_the_length_stays_when_a_draw_gives_an_outfit_up(tmp_path):
    # All but one of the outfits that these products can make are real, so a draw seldom finds it.
    outfits = [[f"a{first}", f"b{second}"] for first in range(9) for second in range(9)][1:]
    dataset = polyprep.build(
        write_catalogue(tmp_path / "raw", outfits), tmp_path / "dataset", shares=[1, 0, 0], export=False
    )
    data = OutfitDataset(dataset, strategy="k", **BARE)
    first = outfits_of([collate(list(data))])
    data.set_epoch(1)
    assert 0 < len(first) < 2 * len(outfits)
    assert outfits_of([collate(list(data))])[::2] == first[::2]


def test_photos_are_decoded_and_padded_also_across_datasets(built):
    parts = [OutfitDataset(built, split, photo_size=32, **BARE) for split in ("valid", "test")]
    both = ConcatDataset(parts)
    batch = collate([both[number] for number in range(len(both))])
    [data] = polyprep.Dataset(built).images([int(batch["item_rows"][-1, 1])])
    expected = torch.tensor(np.array(square(Image.open(io.BytesIO(data)), 32))).permute(2, 0, 1)
    assert torch.equal(batch["photos"][-1, 1], expected)
    assert torch.equal(parts[1][-1]["photos"][1], expected)
    assert torch.equal(batch["photos"].flatten(2).any(2).bool(), batch["mask"])


def test_features_that_are_not_cached_are_computed(own_dataset, tiny_clip):
    encoders = {"image_encoder": str(tiny_clip), "text_encoder": str(tiny_clip)}
    batch = collate(list(OutfitDataset(own_dataset, "test", **encoders)))
    items, cached = polyprep.Dataset(own_dataset).table("items").to_pandas(), cached_features(own_dataset)
    arrays, rows = polyprep.features(own_dataset, **encoders), batch["item_rows"][batch["mask"]].numpy()
    for modality, key in (("image", "image_sha256"), ("text", "name")):
        expected = np.stack([cached[value] for value in items[key][rows]])
        np.testing.assert_allclose(batch[modality][batch["mask"]], expected, atol=1e-6)
        np.testing.assert_allclose(arrays[modality][items["product_row"][rows]], expected, atol=1e-6)
        assert (arrays[modality].any(axis=1).all(), batch[modality][~batch["mask"]].any()) == (True, False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"k": 3}, "need a strategy"), ({"strategy": "k", "questions": True}, "not both"), ({"split": "dev"}, "split")],
)
def test_settings_that_would_do_nothing_are_refused(built, settings, message):
    with pytest.raises(polyprep.SettingsError, match=message):
        OutfitDataset(built, **settings)
