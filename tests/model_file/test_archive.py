import json
import zipfile

import pytest

import aeromap
from aeromap.model_file.archive import MAIN_GRAPH, METADATA_MEMBER
from aeromap.model_file.registry import open_model_file


def copy_model(source, path, graph=None, **overrides):
    """Copy the model file `source`, with another main graph or overridden metadata."""
    file = open_model_file(source)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(MAIN_GRAPH, graph or file.read(MAIN_GRAPH))
        archive.writestr(
            METADATA_MEMBER, json.dumps(json.loads(file.read(METADATA_MEMBER)) | overrides)
        )
    return path


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"format_version": 99}, "format version 99 needs a newer aeromap"),
        ({"resolution_m": -1}, "model.json is damaged"),
        ({"resolution_range_m": [1.5, 0.5]}, "model.json is damaged"),
        ({"output": "map"}, "model.json is damaged"),
        ({"labels": ["cats"]}, "unsupported labels"),
        ({"graph": b"nonsense"}, "cannot load graphs/main.onnx"),
        ({"output_stride": 4}, "the output has shape"),
    ],
)
def test_invalid_model_file_raises(lookup_model, patch, tmp_path, overrides, message):
    with pytest.raises(aeromap.ModelError, match=message):
        aeromap.translate(
            patch, model=copy_model(lookup_model, tmp_path / "m.aeromap", **overrides)
        )


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD])
def test_corrupt_compressed_member_raises(lookup_model, tmp_path, method):
    with zipfile.ZipFile(path := tmp_path / "m.aeromap", "w", method) as archive:
        archive.writestr(METADATA_MEMBER, open_model_file(lookup_model).read(METADATA_MEMBER))
    content = path.read_bytes()
    path.write_bytes(content[:50] + b"\xff" * 20 + content[70:])
    with pytest.raises(aeromap.ModelError, match="damaged"):
        open_model_file(path)


def test_truncated_model_file_raises(lookup_model, tmp_path):
    (path := tmp_path / "m.aeromap").write_bytes(lookup_model.read_bytes()[:9999])
    with pytest.raises(aeromap.ModelError, match="damaged"):
        open_model_file(path)
