"""PNG, JPEG and WebP. They cannot be written tile by tile, so they are encoded at the end."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import affine
import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioError

from aeromap.core.arrays import UInt8Array
from aeromap.core.tile import Tile
from aeromap.errors import OutputError
from aeromap.formats.georeferencing import write_pam_sidecar
from aeromap.formats.png import encode_png_strips
from aeromap.geo.warp import GdalError
from aeromap.imagery.gdal import GEOREFERENCING_WARNING_FILTER
from aeromap.publishing.sidecars import get_world_file_path
from aeromap.writers.base import OutputResult, WriterContext, create_write_error
from aeromap.writers.geotiff import DEFLATE_CODEC, TiffBuilder
from aeromap.writers.pyramid import STORED_TILE_PX
from aeromap.writers.scene_grid import SceneGridWriter

JPEG_QUALITY = 92


@dataclass(frozen=True)
class ImageEncoder:
    """`write` encodes the stored tiles of an `ImageWriter` to its output path."""

    write: Callable[[ImageWriter], None]
    max_side_px: int


class ImageWriter(SceneGridWriter):
    def __init__(self, context: WriterContext, encoder: ImageEncoder) -> None:
        super().__init__(context)
        self._encoder, self.tiff = encoder, TiffBuilder(context, self.grid)
        width, height = self.grid.width, self.grid.height
        if max(width, height) > encoder.max_side_px:
            raise OutputError(
                f"{context.output_path.name}: this format holds at most {encoder.max_side_px:,} px "
                f"a side, and the map is {width:,} x {height:,}; use .tif"
            )

    def write_tile(self, tile: Tile, pixels: UInt8Array) -> None:
        self.tiff.add_tile(tile, pixels)

    def iterate_strips(self) -> Iterator[UInt8Array]:
        """Yield the image from the top, one row of stored tiles at a time."""
        for strip_window in self.grid.window.split(self.grid.width, STORED_TILE_PX):
            strip = np.empty((strip_window.height, strip_window.width, 4), np.uint8)
            for window in strip_window.split(STORED_TILE_PX, STORED_TILE_PX):
                key = 0, window.left // STORED_TILE_PX, window.top // STORED_TILE_PX
                pixels = self.layer.nodata_pixel
                if data := self.context.tile_store.get(key):
                    pixels = DEFLATE_CODEC.decode(data).reshape(STORED_TILE_PX, STORED_TILE_PX, 4)
                    pixels = pixels[: window.height, : window.width]
                strip[window.to_slices(strip_window)] = pixels
            yield strip

    def finalize(self) -> OutputResult:
        path = self.context.output_path
        self._encoder.write(self)
        if transform := self.grid.transform:
            with GEOREFERENCING_WARNING_FILTER:
                write_pam_sidecar(path, transform, self.grid.crs)
            get_world_file_path(path).write_text(affine.dumpsw(transform), encoding="utf-8")
        return OutputResult(self.grid)


def _write_png(writer: ImageWriter) -> None:
    context, size = writer.context, (writer.grid.width, writer.grid.height)
    text = context.provenance.tiff_tags | writer.layer.metadata
    with context.output_path.open("wb") as file:
        file.writelines(encode_png_strips(size, writer.iterate_strips(), text))


def _write_jpeg(writer: ImageWriter) -> None:
    """GDAL converts a TIFF, because OpenCV and Pillow would need the whole image in memory."""
    path = writer.context.output_path
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        writer.tiff.write_file(tiff_path := Path(directory, "staged.tif"), with_overviews=False)
        with GEOREFERENCING_WARNING_FILTER, rasterio.Env(GDAL_PAM_ENABLED=False):
            _convert_to_jpeg(tiff_path, path, writer.context.provenance.credit)


def _convert_to_jpeg(tiff_path: Path, path: Path, description: str) -> None:
    """JPEG has no alpha channel. GDAL appends it as a mask, which other programs ignore."""
    with rasterio.open(tiff_path) as tiff:
        vrt = Element("VRTDataset", rasterXSize=str(tiff.width), rasterYSize=str(tiff.height))
    SubElement(SubElement(vrt, "Metadata"), "MDI", key="EXIF_ImageDescription").text = description
    for band_index in (1, 2, 3, 4):
        parent = SubElement(vrt, "MaskBand") if band_index == 4 else vrt
        source = SubElement(SubElement(parent, "VRTRasterBand", dataType="Byte"), "SimpleSource")
        SubElement(source, "SourceFilename", relativeToVRT="1").text = tiff_path.name
        SubElement(source, "SourceBand").text = str(band_index)
    vrt_path = tiff_path.with_suffix(".vrt")
    ElementTree(vrt).write(vrt_path, encoding="utf-8")
    try:
        rasterio.shutil.copy(vrt_path, path, driver="JPEG", quality=JPEG_QUALITY)
    except (GdalError, RasterioError) as error:
        raise create_write_error(error) from error
    # GDAL appends the mask last, and ignores an error in the final flush.
    with rasterio.open(path) as jpeg:
        if MaskFlags.per_dataset not in jpeg.mask_flag_enums[0]:
            raise create_write_error("the JPEG mask is truncated")


def _write_webp(writer: ImageWriter) -> None:
    from PIL import ExifTags, Image  # GDAL cannot put a description in a WebP file.

    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = writer.context.provenance.credit
    image = Image.new("RGBA", (writer.grid.width, writer.grid.height))
    for row, strip in enumerate(writer.iterate_strips()):
        image.paste(Image.fromarray(strip), (0, row * STORED_TILE_PX))
    path = writer.context.output_path
    image.save(path, "WEBP", lossless=True, quality=0, method=1, exact=True, exif=exif)


ENCODERS = {
    "PNG": ImageEncoder(_write_png, max_side_px=1_000_000),
    "JPEG": ImageEncoder(_write_jpeg, max_side_px=65_500),
    "WebP": ImageEncoder(_write_webp, max_side_px=16_383),
}
