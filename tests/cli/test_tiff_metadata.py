"""TIFFs of measurements give their stored values, and keep what they say of them."""

import numpy as np
import pytest
import tifffile

from tests.harness.data import assert_same, random_array

LEVELS = np.uint8([[0, 20, 40], [60, 80, 100]])
GREEN = np.uint16([np.zeros(256), np.arange(256) * 256, np.zeros(256)])
PLACE = {
    33550: (30.0, 30.0, 0.0),
    33922: (0.0, 0.0, 0.0, 500000.0, 4000000.0, 0.0),
    34735: (1, 1, 0, 1, 3072, 0, 1, 32633),
}
NO_DATA = 42113
GDAL_METADATA = 42112


def save(cli, pixels, name="in.tif", **options):
    tifffile.imwrite(cli.folder / name, pixels, **options)
    return name


def save_map(cli, pixels, no_data="-9999", metadata=None, **options):
    tags = [(tag, "H" if tag == 34735 else "d", len(each), each) for tag, each in PLACE.items()]
    texts = {NO_DATA: no_data, GDAL_METADATA: metadata}
    tags += [(tag, "s", 0, text) for tag, text in texts.items() if text]
    return save(cli, pixels, extratags=tags, metadata=None, **options)


def tags_of(cli):
    with tifffile.TiffFile(cli.folder / "out.tif") as file:
        return {tag.code: tag.value for tag in file.pages[0].tags}


def pixels_of(cli):
    return tifffile.imread(cli.folder / "out.tif")


def heights(dtype):
    return np.array([[9, 10, 11], [12, -9999, 14], [15, 16, 17]], dtype)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_imagejs_inverted_display_leaves_the_values(offline, dtype):
    levels = LEVELS.astype(dtype)
    save(offline, levels, photometric="miniswhite", description="ImageJ=1.54f", metadata=None)
    assert_same(offline.array("convert", "in.tif"), levels)
    assert offline("convert", "in.tif", "-o", "out.tif").stderr == ""
    assert tags_of(offline)[262] == tifffile.PHOTOMETRIC.MINISWHITE
    assert_same(pixels_of(offline), levels)
    assert "inverted display" in offline("convert", "in.tif", "-o", "x.png").stderr


def test_a_colour_table_leaves_the_values_of_imagej_and_of_a_map(offline):
    save(offline, LEVELS, imagej=True, colormap=GREEN)
    for source in ["in.tif", save_map(offline, LEVELS, None, name="map.tif", colormap=GREEN)]:
        assert_same(offline.array("convert", source), LEVELS)
        assert offline("convert", source, "-o", "out.tif").stderr == ""
        assert_same(tags_of(offline)[320], GREEN)
        assert_same(pixels_of(offline), LEVELS)
        said = offline("convert", source, "--dtype", "float32", "-o", "out.tif").stderr
        assert "colour table" in said


@pytest.mark.parametrize("byteorder", "<>")
def test_imagejs_calibration_and_display_outlast_a_type_and_a_projection(cli, rng, byteorder):
    pixels = random_array(rng, "uint16", (3, 2, 5, 6))
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 0.5, "Ranges": (0.0, 9.0, 1.0, 300.0)}
    metadata["Labels"] = list("abcdef")
    save(cli, pixels, imagej=True, resolution=(2.5, 4), metadata=metadata, byteorder=byteorder)
    for step, expected, labels in [
        ("copy", pixels, metadata["Labels"]),
        ("reduce --op max --axis z", pixels.max(0), None),
    ]:
        said = cli("run", "in.tif", step, "--dtype", "float32", "-o", "out.tif").stderr
        assert ("labels of slices" in said) == (labels is None)
        with tifffile.TiffFile(cli.folder / "out.tif") as file:
            assert_same(file.asarray(), np.float32(expected))
            kept = file.imagej_metadata
            assert (kept["unit"], kept["spacing"], kept.get("Labels")) == ("um", 0.5, labels)
            assert (kept["Ranges"], file.pages[0].resolution) == (metadata["Ranges"], (2.5, 4))
    said = cli("run", "in.tif", "gather 0,2 --axis z", "-o", "out.tif").stderr
    assert "calibration along z" in said
    assert "calibration" in cli("convert", "in.tif", "--page", 1, "-o", "x.png").stderr


@pytest.mark.parametrize("dtype", ["int16", "int32", "float32", "float64"])
def test_no_data_is_nan_and_is_written_back(cli, dtype):
    source = save_map(cli, heights(dtype))
    done = cli("reduce", source, "--op", "mean", "--skip-nan")
    assert float(done.stdout) == 13
    assert "no-data value" in done.stderr
    for flags, written in [([], dtype), (["--dtype", "float32"], "float32")]:
        assert "not kept" not in cli("run", source, "add 1", *flags, "-o", "out.tif").stderr
        assert_same(pixels_of(cli), np.where(heights(written) > 0, heights(written) + 1, -9999))
        assert tags_of(cli).items() >= (PLACE | {NO_DATA: "-9999"}).items()


@pytest.mark.parametrize("text", ["-3.4028234663852886e+38", "-3.40282e+38", "nan"])
def test_no_data_at_the_limit_of_floats(offline, text):
    missing = np.nan if text == "nan" else np.finfo(np.float32).min
    source = save_map(offline, np.float32([[1, missing]]), text)
    assert_same(offline.array("convert", source), np.float32([[1, np.nan]]))


def test_what_a_map_loses_is_named(cli):
    source = save_map(cli, heights("int16"))
    for step in ["reverse --axis y", "convolve --mask box:3 --mode full"]:
        assert "georeferencing" in cli("run", source, step, "-o", "out.tif").stderr
        assert not PLACE.keys() & tags_of(cli).keys()
    assert "georeferencing" in cli("sort", source, "--by-column", 1, "-o", "out.tif").stderr
    for name in ["x.png", "x.jpg", "x.npy"]:
        assert "georeferencing" in cli("convert", source, "-o", name).stderr
    said = cli("convert", source, "--dtype", "uint8", "-o", "out.tif").stderr
    assert "not kept from the input: no-data value" in said
    assert NO_DATA not in tags_of(cli)


def test_gdals_scale_is_kept_and_its_statistics_are_not(offline):
    scale = '<Item name="SCALE" sample="0" role="scale">0.1</Item>'
    mean = '<Item name="STATISTICS_MEAN" sample="0">50</Item>'
    save_map(offline, LEVELS, None, f"<GDALMetadata>{mean}{scale}</GDALMetadata>")
    assert offline("convert", "in.tif", "--dtype", "float32", "-o", "out.tif").stderr == ""
    assert tags_of(offline)[GDAL_METADATA] == f"<GDALMetadata>{scale}</GDALMetadata>"


@pytest.mark.parametrize("no_data", [None, "255"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_an_absent_tile_is_zeros_or_missing(offline, compression, no_data):
    tiles = iter([np.full((16, 16), 7, np.uint8), None])
    options = {"shape": (32, 16), "dtype": "uint8", "tile": (16, 16), "compression": compression}
    read = offline.array("convert", save_map(offline, tiles, no_data, **options))
    assert np.nansum(read) == 1792
    np.testing.assert_array_equal(read[16:], np.nan if no_data else 0)


def save_ome(cli, *files):
    """The first of the files, each of which holds one slice."""
    runs = "".join(
        f'<TiffData FirstZ="{z}" IFD="0"><UUID FileName="{name}">urn:uuid:{z}</UUID></TiffData>'
        for z, name in enumerate(files)
    )
    xml = (
        '<?xml version="1.0" encoding="UTF-8"?>'
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:0">'
        f'<Image ID="Image:0" Name="{files[0]}"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" '
        f'Type="uint8" SizeX="3" SizeY="2" SizeZ="{len(files)}" SizeC="1" SizeT="1" '
        'PhysicalSizeX="0.25" PhysicalSizeXUnit="µm">'
        f'<Channel ID="Channel:0:0" Name="a &amp; b" SamplesPerPixel="1"/>{runs}'
        "</Pixels></Image></OME>"
    )
    return save(cli, LEVELS, files[0], description=xml.encode(), metadata=None)


@pytest.mark.parametrize("files", [["a.ome.tif"], ["a.ome.tif", "b.ome.tif"]], ids=len)
def test_an_ome_result_refers_to_no_other_file(cli, files):
    source = save_ome(cli, *files)
    said = cli("run", source, "add 1", "--dtype", "float32", "-o", "out.tif").stderr
    if len(files) == 1:
        assert said == ""
    else:
        assert "only 1 of the 2 planes" in said
        assert "b.ome.tif" in said
    xml = tags_of(cli)[270]
    assert ".ome.tif" not in xml
    assert "urn:uuid" not in xml
    for kept in ['Type="float"', 'SizeZ="1"', 'X="0.25"', '"µm"', 'Name="a &amp; b"']:
        assert kept in xml
    assert_same(pixels_of(cli), np.float32(LEVELS + 1))


def test_one_of_several_ome_images_keeps_its_own_calibration(offline):
    with tifffile.TiffWriter(offline.folder / "in.tif", ome=True) as file:
        file.write(LEVELS, metadata={"PhysicalSizeX": 1.5})
        file.write(LEVELS.T, metadata={"PhysicalSizeX": 2.5})
    assert "other images" in offline("convert", "in.tif", "--page", 2, "-o", "out.tif").stderr
    assert 'PhysicalSizeX="2.5"' in tags_of(offline)[270]
    assert_same(pixels_of(offline), LEVELS.T)


def test_what_is_not_understood_is_named(offline):
    save(offline, LEVELS, description='<OME><UUID FileName="in.tif">', metadata=None)
    assert "OME metadata is damaged" in offline("convert", "in.tif", "-o", "out.tif").stderr
    assert 270 not in tags_of(offline)
    save(offline, LEVELS, extratags=[(65000, "s", 0, "PixelWidth=2e-9")])
    assert "TIFF tag 65000" in offline("convert", "in.tif", "-o", "out.tif").stderr
    with tifffile.TiffWriter(offline.folder / "in.tif") as file:
        file.write(LEVELS)
        file.write(LEVELS > 50, subfiletype=4, photometric="mask")
    assert "mask of missing pixels" in offline("convert", "in.tif").stderr


def test_positions_authors_and_later_resolutions_are_named_as_lost(offline):
    with tifffile.TiffWriter(offline.folder / "in.tif") as file:
        for dots in [100, 200]:
            tags = [(286, 5, 1, (3, 2)), (315, "s", 0, "A. Author")]
            file.write(LEVELS, resolution=(dots, dots), extratags=tags, metadata=None)
    said = offline("convert", "in.tif", "-o", "out.tif").stderr
    assert "author; position; resolution of pages after the first" in said
