"""Photos come out as a viewer shows them, whatever their metadata."""

import io
import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

import polyprep
from polyprep.images.decoder import decode
from tests.support import TOP, cli, cli_error, encoded, outfit, write_dump

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
D50 = (0.9642, 1.0, 0.8249)
P3_PRIMARIES = [(0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)]
SRGB_PRIMARIES = [(0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141)]
pillow_heif.register_heif_opener()


def corner_marked():
    """Red, with a blue top left corner."""
    image = Image.new("RGB", (64, 32), (200, 0, 0))
    image.paste((0, 0, 200), (0, 0, 16, 16))
    return image


def exif_turning(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


def assert_looks_like(data, expected):
    found = decode(data).image
    assert found.size == expected.size
    assert np.abs(np.asarray(found, int) - np.asarray(expected)).mean() < 6


def colour_of(data):
    return np.asarray(decode(data).image).mean(axis=(0, 1))


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_in_every_format(file_format, orientation):
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(corner_marked(), exif=exif_turning(orientation)))))
    assert_looks_like(encoded(corner_marked(), file_format, exif=exif_turning(orientation)), expected)


@pytest.mark.parametrize("xmp", [b'<a tiff:Orientation="6"/>', b"<tiff:Orientation>6</tiff:Orientation>"])
def test_rotation_in_xmp(xmp):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", xmp.decode())
    for options in ({"pnginfo": info}, {"file_format": "JPEG", "xmp": xmp}, {"file_format": "WEBP", "xmp": xmp}):
        assert_looks_like(encoded(corner_marked(), **options), corner_marked().rotate(-90, expand=True))


def test_a_mistyped_or_cut_tag_does_not_hide_the_orientation():
    orientation, text_for_a_number = struct.pack("<HHIHH", 274, 3, 1, 6, 0), struct.pack("<HHI4s", 282, 2, 3, b"72")
    for tail in (text_for_a_number + bytes(4), text_for_a_number[:5]):
        data = encoded(corner_marked(), "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\x02\0" + orientation + tail)
        assert_looks_like(data, corner_marked().rotate(-90, expand=True))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
def test_no_damage_to_the_metadata_costs_the_photo(file_format):
    exif = Image.Exif()
    exif.update({0x010F: "Camera maker", 0x011A: 72.0, 0x0128: 2})
    block, data = exif.tobytes()[6:], encoded(corner_marked(), file_format, exif=exif.tobytes())
    start = data.index(block)

    @given(st.integers(0, len(block) - 1), st.binary(min_size=1, max_size=4))
    def check(place, junk):
        damaged = (block[:place] + junk + block[place + len(junk) :])[: len(block)]
        assert sorted(decode(data[:start] + damaged + data[start + len(block) :]).image.size) == [32, 64]

    check()


def test_a_long_edit_history_does_not_cost_the_photo():
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", "<li>saved</li>" * 100_000, zip=True)
    data = encoded(corner_marked(), pnginfo=info, exif=exif_turning(3))
    assert_looks_like(data, corner_marked().rotate(180))


def fixed(*values):
    return struct.pack(f">{len(values)}i", *(round(value * 65536) for value in values))


def profile(space, connection, tags):
    """An ICC version 2 profile."""
    tags = tags | {b"wtpt": b"XYZ \0\0\0\0" + fixed(*D50)}
    table, body = b"", b""
    for name, data in tags.items():
        table += struct.pack(">4sII", name, 132 + 12 * len(tags) + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x", 132 + len(table + body), 0x02100000, b"scnr", space, connection, b"acsp"
    )
    return (header + fixed(*D50)).ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


LINEAR_CURVE = b"curv" + bytes(8)


def linear_p3():
    channels = zip((b"r", b"g", b"b"), P3_PRIMARIES, strict=True)
    tags = {name + b"XYZ": b"XYZ \0\0\0\0" + fixed(*primary) for name, primary in channels}
    return profile(b"RGB ", b"XYZ ", tags | dict.fromkeys([b"rTRC", b"gTRC", b"bTRC"], LINEAR_CURVE))


def srgb_levels(linear):
    return 255 * (1.055 * np.asarray(linear) ** (1 / 2.4) - 0.055)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_an_rgb_profile_is_applied(file_format):
    stored = (60, 140, 90)
    expected = srgb_levels(np.linalg.solve(np.transpose(SRGB_PRIMARIES), np.transpose(P3_PRIMARIES) @ stored / 255))
    data = encoded(Image.new("RGB", (32, 32), stored), file_format, icc_profile=linear_p3(), quality=100)
    assert colour_of(data) == pytest.approx(expected, abs=3)


def test_grey_and_cmyk_profiles_are_applied_before_the_white_backdrop():
    grey = profile(b"GRAY", b"XYZ ", {b"kTRC": LINEAR_CURVE})
    half_clear = encoded(Image.new("LA", (8, 8), (51, 128)), icc_profile=grey)
    assert colour_of(half_clear) == pytest.approx([(srgb_levels(0.2) + 255) / 2] * 3, abs=2)
    # A press whose inks are all grey: every corner of its table is L* = 50, but for bare paper and full ink.
    corners = bytes([255, 128, 128] + [128, 128, 128] * 14 + [0, 128, 128])
    table = b"mft1\0\0\0\0\4\3\2\0" + fixed(1, 0, 0, 0, 1, 0, 0, 0, 1) + bytes(range(256)) * 4 + corners
    press = profile(b"CMYK", b"Lab ", {b"A2B0": table + bytes(range(256)) * 3})
    cyan = encoded(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "JPEG", icc_profile=press)
    assert colour_of(cyan) == pytest.approx([119] * 3, abs=3)


def test_the_export_keeps_the_bytes_of_srgb_jpegs_alone(tmp_path, out):
    raw, image = write_dump(tmp_path / "raw", train=[outfit(5, TOP, TOP, TOP)]), corner_marked()
    files = [encoded(image, "JPEG", icc_profile=icc) for icc in (SRGB, SRGB[:200], linear_p3())]
    (raw / "5").mkdir()
    for index, data in enumerate(files, 1):
        (raw / f"5/{index}.jpg").write_bytes(data)
    exported = sorted((polyprep.build(raw, out).path / "outfit_transformer/images").iterdir())
    assert [path.read_bytes() == data for path, data in zip(exported, files, strict=True)] == [True, True, False]
    assert "icc_profile" not in Image.open(exported[2]).info
    assert_looks_like(files[2], Image.open(exported[2]))


def keyed_png(bits, colour_type, row, key):
    """Two equal rows of two pixels, with one transparent colour."""
    header = struct.pack(">IIBBBBB", 2, 2, bits, colour_type, 0, 0, 0)
    chunks = [b"IHDR" + header, b"tRNS" + key, b"IDAT" + zlib.compress((b"\0" + row) * 2), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(
    ("data", "opaque"),
    [
        (keyed_png(16, 0, b"\x64\x64\x64\x65", b"\x64\x64"), 100),
        (keyed_png(16, 2, b"\x64\x64" * 3 + b"\x64\x65" * 3, b"\x64\x64" * 3), 100),
        (keyed_png(4, 0, b"\x56", b"\0\5"), 102),
    ],
    ids=["16-bit grey", "16-bit colour", "4-bit grey"],
)
def test_a_transparent_colour_at_any_depth(data, opaque):
    assert np.asarray(decode(data).image)[0].tolist() == [[255] * 3, [opaque] * 3]


def test_photos_count_under_every_common_suffix_and_the_rest_are_named(tmp_path):
    formats = {
        "jfif": "JPEG",
        "AVIF": "AVIF",
        "gif": "GIF",
        "tif": "TIFF",
        "bmp": "BMP",
        "heif": "HEIF",
        "heic": "HEIF",
    }
    for suffix, file_format in formats.items():
        Image.new("RGB", (16, 16), "white").save(tmp_path / f"a.{suffix}", file_format)
    (tmp_path / "b.jxl").write_bytes(b"\xff\x0a")
    result = cli("stats", tmp_path)
    assert ("images  7" in result.stdout, "b.jxl (unsupported format)" in result.stderr) == (True, True)


def test_without_its_decoder_a_heic_photo_stops_the_command(tmp_path, monkeypatch):
    corner_marked().save(tmp_path / "a.heic")
    corner_marked().save(tmp_path / "b.jpg")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert "'heic' extra" in cli_error("stats", tmp_path)
