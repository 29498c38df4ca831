import numpy as np
import pytest
from PIL import Image

import polyprep
from tests.support import TOP, cli, encoded, noise, outfit, write_dump


def turned():
    image, exif = Image.new("RGB", (40, 20), (200, 0, 0)), Image.Exif()
    exif[0x0112] = 6
    return encoded(image, "JPEG", exif=exif)


def palette(**options):
    image = Image.new("P", (20, 40))
    image.putpalette([10, 200, 30])
    return encoded(image, **options)


GOOD = {
    "grey": (encoded(Image.new("L", (20, 40), 90), "JPEG"), (90, 90, 90)),
    "cmyk": (encoded(Image.new("CMYK", (20, 40), (255, 0, 0, 0)), "JPEG"), (0, 255, 255)),
    "palette": (palette(), (10, 200, 30)),
    "clear palette": (palette(transparency=0), (255, 255, 255)),
    "half clear": (encoded(Image.new("RGBA", (20, 40), (0, 0, 0, 128))), (127, 127, 127)),
    "clear grey": (encoded(Image.new("LA", (20, 40), (0, 0))), (255, 255, 255)),
    "16-bit": (encoded(Image.fromarray(np.full((40, 20), 100 * 257, np.uint16))), (100, 100, 100)),
    "turned": (turned(), (200, 0, 0)),
    "png": (encoded(Image.new("RGB", (20, 40), (1, 2, 250))), (1, 2, 250)),
    "webp": (encoded(Image.new("RGB", (20, 40), (9, 90, 200)), "WEBP", lossless=True), (9, 90, 200)),
}
BAD = {
    "empty file": b"",
    "truncated or corrupt": encoded(noise(0, (200, 200)), "JPEG")[:9000],
    "too small": encoded(Image.new("RGB", (1, 1))),
    "oversized": encoded(Image.new("1", (9000, 9000))),
    "not an image": b"<html><body>404 Not Found</body></html>",
}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    files = [data for data, _ in GOOD.values()] + list(BAD.values())
    raw = write_dump(folder / "raw", train=[outfit(5, *[TOP] * len(files))])
    (raw / "images/5").mkdir(parents=True)
    for index, data in enumerate(files, 1):
        (raw / f"images/5/{index}.jpg").write_bytes(data)
    result = cli("build", raw, folder / "out", "--max-missing", 0.5, "--max-items", 20)
    return polyprep.Dataset(folder / "out"), result


@pytest.mark.parametrize("name", GOOD)
def test_every_kind_of_image_is_exported_as_upright_rgb(mixed, name):
    dataset, row = mixed[0], list(GOOD).index(name)
    image = Image.open(dataset.path / f"outfit_transformer/images/5{row + 1}.jpg")
    assert (image.format, image.mode, image.size) == ("JPEG", "RGB", (20, 40))
    assert np.asarray(image).mean(axis=(0, 1)) == pytest.approx(GOOD[name][1], abs=3)
    assert dataset.images([row]) == [GOOD[name][0]]


@pytest.mark.parametrize("reason", BAD)
def test_a_bad_image_rejects_its_item_by_name(mixed, reason):
    (dataset, result), index = mixed, len(GOOD) + list(BAD).index(reason) + 1
    [reject] = [row for row in dataset.table("rejects").to_pylist() if row["index"] == index]
    assert reject["image_error"].startswith(reason)
    assert f"5/{index}.jpg ({reason}" in result.stderr
    assert dataset.images([index - 1]) == [None]
