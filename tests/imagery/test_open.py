import re

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from helpers import UTM, UTM_TRANSFORM, get_mismatch_fraction, serve_static_files, write_raster
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

import aeromap
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions


def test_ground_control_points_georeference_the_map(patch, tmp_path):
    corners = [(0, 0), (192, 0), (0, 160), (192, 160)]
    points = [GroundControlPoint(y, x, *(UTM_TRANSFORM @ (x, y))) for x, y in corners]
    result = aeromap.translate(write_raster(tmp_path / "a.tif", patch, None, gcps=points))
    assert result.crs == UTM and result.transform.almost_equals(UTM_TRANSFORM, 1e-3)


def test_rpcs_georeference_the_map(patch, tmp_path):
    constant, longitude, latitude = np.eye(20)[:3]
    normalisation = {
        "lat": (45, 0.001),
        "long": (7, 0.0015),
        "line": (79.5, 80),
        "samp": (95.5, 96),
        "height": (0, 99),
    }
    rpcs = RPC(
        **{f"{axis}_off": offset for axis, (offset, _) in normalisation.items()},
        **{f"{axis}_scale": scale for axis, (_, scale) in normalisation.items()},
        line_num_coeff=(-latitude).tolist(),
        samp_num_coeff=longitude.tolist(),
        line_den_coeff=constant.tolist(),
        samp_den_coeff=constant.tolist(),
    )
    source = write_raster(tmp_path / "a.tif", patch, None, None, rpcs=rpcs)
    aeromap.translate(source, tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as dataset:
        assert dataset.crs == "EPSG:4326"
        assert dataset.bounds == pytest.approx((6.9985, 44.999, 7.0015, 45.001), abs=2e-5)


def test_world_file_vrt_jp2_and_url_are_read(read_scene, patch, patch_map, patch_tif, tmp_path):
    Image.fromarray(patch).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_bytes(b"1.2\r\n0\r\n0\r\n-1.2\r\n400000.6\r\n5199999.4\r\n")
    rasterio.shutil.copy(patch_tif, tmp_path / "a.vrt", driver="VRT")
    write_raster(tmp_path / "a.jp2", patch, driver="JP2OpenJPEG", reversible=True, quality=100)
    for suffix in ("png", "vrt", "jp2"):
        image = read_scene(tmp_path / f"a.{suffix}")
        assert image.grid.transform.almost_equals(UTM_TRANSFORM)
        assert np.array_equal(image.pixels, patch)
    with serve_static_files(tmp_path) as url:
        result = aeromap.translate(f"{url}patch.tif")
        with pytest.raises(
            aeromap.ImageryError, match=r"absent\.tif: .*HTTP response code"
        ) as caught:
            aeromap.translate(f"{url}absent.tif?signature=secret")
    assert result.transform.almost_equals(UTM_TRANSFORM)
    assert get_mismatch_fraction(result.pixels, patch_map) < 0.01
    assert "secret" not in str(caught.value)


def test_very_fine_imagery_is_read_from_overviews(patch, tmp_path):
    pixels = patch[:40, :40].repeat(32, 0).repeat(32, 1)
    transform = UTM_TRANSFORM @ Affine.scale(1 / 32)
    path = write_raster(tmp_path / "a.tif", pixels, transform, driver="COG", blocksize=256)
    result = aeromap.translate(path)
    assert result.pixels.shape[:2] == (320, 320)
    assert (result.transform @ (320, 320)) == pytest.approx(UTM_TRANSFORM @ (40, 40))


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg", "webp"])
def test_truncated_file_raises(patch, tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(patch).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(aeromap.ImageryError, match=f"^{re.escape(str(path))}: "):
        aeromap.translate(path, tmp_path / "map.tif")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("content", "message"), [(None, "No such file"), (b"text", "not recognized")]
)
def test_gdal_error_uses_the_given_name(tmp_path, content, message):
    path = tmp_path / "private.tif"
    if content:
        path.write_bytes(content)
    with (
        pytest.raises(aeromap.ImageryError, match=f"^upload.tif: .*{message}") as caught,
        open_scene(path, ReadOptions(), "upload.tif"),
    ):
        pass
    assert "private" not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"resolution": 30}, aeromap.ImageryError, "patch.tif: 30 m/px is too coarse"),
        ({"resolution": 1e-5}, aeromap.ImageryError, "too fine"),
        ({"resolution": float("nan")}, aeromap.OptionError, "`resolution`=nan"),
        ({"bands": (1, 2, 9)}, aeromap.ImageryError, "patch.tif: has no band 9"),
        ({"bands": (1, 2)}, aeromap.OptionError, "`bands`"),
        ({"stretch": (5, 5)}, aeromap.OptionError, "`stretch`"),
        ({"nodata_tolerance": -1}, aeromap.OptionError, "`nodata_tolerance`"),
        ({"nodata_tolerance": 3}, aeromap.ImageryError, "set `nodata`"),
        ({"nodata": 128, "nodata_tolerance": 128}, aeromap.ImageryError, "patch.tif: .*no valid"),
    ],
)
def test_invalid_options_raise(patch_tif, options, error_type, message):
    with pytest.raises(error_type, match=message):
        aeromap.translate(patch_tif, **options)


@pytest.mark.parametrize("name", ["a.mbtiles", "a.pmtiles"])
def test_corrupt_tileset_error_names_the_file_once(read_scene, tmp_path, name):
    (tmp_path / name).write_bytes(bytes(200))
    with pytest.raises(aeromap.ImageryError) as caught:
        read_scene(tmp_path / name)
    assert str(caught.value).count(name) == 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.jpg", {"driver": "JPEG"}),
        ("a.jp2", {"driver": "JP2OpenJPEG"}),
        ("a.webp", {"driver": "WEBP"}),
        ("a.tif", {"driver": "COG", "compress": "JPEG"}),
        ("b.tif", {"driver": "COG", "compress": "WEBP"}),
    ],
)
def test_zeroed_end_of_file_raises(read_scene, patch, tmp_path, name, options):
    path = write_raster(tmp_path / name, patch, **options)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) * 6 // 10].ljust(len(data), b"\0"))
    with pytest.raises(aeromap.ImageryError, match="is incomplete"):
        read_scene(path)


def test_zero_padding_after_a_jpeg_is_accepted(read_scene, patch, tmp_path):
    path = write_raster(tmp_path / "a.jpg", patch, driver="JPEG")
    expected = read_scene(path).pixels
    path.write_bytes(path.read_bytes() + bytes(70_000))
    assert np.array_equal(read_scene(path).pixels, expected)


def test_prj_sidecar_gives_the_crs(read_scene, patch, tmp_path):
    path = write_raster(tmp_path / "a.tif", patch, crs=None)
    (tmp_path / "a.prj").write_text(rasterio.CRS.from_string(UTM).to_wkt(version="WKT1_ESRI"))
    assert read_scene(path, self_contained=True).grid.crs.to_epsg() == 32632


@pytest.mark.parametrize("convert", [tuple, iter, np.array])
def test_sequence_options_accept_arrays_and_iterators(convert):
    values = {"bands": (3, 2, 1), "stretch": (0.0, 9.5), "bbox": (7.0, 46.0, 8.0, 47.0)}
    arguments = {name: convert(value) for name, value in values.items()} | {"title": "A"}
    assert ReadOptions.from_arguments(arguments) == ReadOptions(**values)
