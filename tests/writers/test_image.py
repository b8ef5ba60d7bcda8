import numpy as np
import pytest
import rasterio
from PIL import Image
from stored_maps import write_map

import aeromap


@pytest.mark.parametrize("suffix", [".png", ".webp"])
def test_lossless_image_equals_the_geotiff(tmp_path, suffix):
    source, credit = write_map(tmp_path / "map.gpkg"), "© Zürich 東京"
    for name in ("map.tif", f"map{suffix}"):
        aeromap.render(source, tmp_path / name, attribution=credit)
    with rasterio.open(tmp_path / "map.tif") as tiff, Image.open(tmp_path / name) as image:
        assert min(image.size) > 256
        assert (np.asarray(image.convert("RGBA")) == np.moveaxis(tiff.read(), 0, -1)).all()
        assert suffix == ".webp" or image.info["TIFFTAG_COPYRIGHT"].endswith(credit)
