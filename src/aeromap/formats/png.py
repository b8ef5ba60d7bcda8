"""PNG, compressed by ISA-L. benchmarks/encoders.py compares it with libpng."""

import struct
from collections.abc import Iterable, Iterator, Mapping

import cv2
import numpy as np
from isal import isal_zlib

from aeromap.core.arrays import UInt8Array
from aeromap.core.window import Size

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPE_RGB, COLOUR_TYPE_RGBA = 2, 6
COMPRESSION_LEVEL = 2
# The signature, the IHDR chunk, and the length and type of the IDAT chunk.
IMAGE_DATA_OFFSET = len(SIGNATURE) + 25 + 8


def encode_png(rgba: UInt8Array) -> bytes:
    """Encode an (H, W, 4) array, without the alpha channel if every pixel is opaque."""
    height, width = rgba.shape[:2]
    is_opaque = rgba.view("<u4").min() >= 0xFF000000
    pixels = np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), np.uint8) if is_opaque else rgba
    header = _encode_header((width, height), COLOUR_TYPE_RGB if is_opaque else COLOUR_TYPE_RGBA)
    data = isal_zlib.compress(_prefix_rows(pixels).data, COMPRESSION_LEVEL)
    return header + _encode_chunk(b"IDAT", data) + _encode_chunk(b"IEND", b"")


def encode_png_strips(
    size: Size, strips: Iterable[UInt8Array], text: Mapping[str, str]
) -> Iterator[bytes]:
    """Yield the parts of an RGBA image. `strips` are its rows, in arrays of (H, W, 4)."""
    yield _encode_header(size, COLOUR_TYPE_RGBA)
    for keyword, value in text.items():
        if value.isascii():
            yield _encode_chunk(b"tEXt", f"{keyword}\0{value}".encode())
        else:  # It is not compressed, and has no language or translated keyword.
            yield _encode_chunk(b"iTXt", f"{keyword}\0\0\0\0\0{value}".encode(errors="replace"))
    compressor = isal_zlib.compressobj(COMPRESSION_LEVEL)
    for strip in strips:
        yield _encode_chunk(b"IDAT", compressor.compress(_prefix_rows(strip).data))
    yield _encode_chunk(b"IDAT", compressor.flush()) + _encode_chunk(b"IEND", b"")


def decode_png(data: bytes) -> UInt8Array:
    """Decode the output of `encode_png`, and no other PNG, to an (H, W, 4) array."""
    width, height = struct.unpack_from(">II", data, len(SIGNATURE) + 8)
    rows = np.frombuffer(isal_zlib.decompress(data[IMAGE_DATA_OFFSET:-16]), np.uint8)
    pixels = rows.reshape(height, -1)[:, 1:].reshape(height, width, -1)
    return pixels if pixels.shape[2] == 4 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA))


def _prefix_rows(pixels: UInt8Array) -> UInt8Array:
    """Start each row with filter type 0. On maps, the other filters compress no better."""
    rows = np.zeros((len(pixels), 1 + pixels[0].size), np.uint8)
    rows[:, 1:] = pixels.reshape(len(pixels), -1)
    return rows


def _encode_header(size: Size, colour_type: int) -> bytes:
    fields = struct.pack(">IIBBBBB", *size, 8, colour_type, 0, 0, 0)
    return SIGNATURE + _encode_chunk(b"IHDR", fields)


def _encode_chunk(chunk_type: bytes, data: bytes) -> bytes:
    body = chunk_type + data
    return struct.pack(">I", len(data)) + body + struct.pack(">I", isal_zlib.crc32(body))
