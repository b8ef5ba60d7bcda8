"""A short run of each fuzz target, findings in tile containers, and the detection of failures."""

import gzip
import itertools
import re
import struct
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import aeromap

if sys.platform != "linux":
    pytest.skip("the fuzzer's resource limits need Linux", allow_module_level=True)

sys.path.append(str(Path(__file__).parents[1]))

from fuzz.limits import MAX_MEMORY_BYTES, CpuTimeoutError, limit_resources
from fuzz.runner import TARGET_NAMES, find_failure, get_samples, load_target, write_input

INPUT_COUNT = 40


@pytest.mark.parametrize("target_name", TARGET_NAMES)
def test_samples_parse_and_mutations_give_a_result_or_an_aeromap_error(target_name, tmp_path):
    target = load_target(target_name)
    for name, data in get_samples(target).items():
        (tmp_path / name).write_bytes(data)
        target.parse_file(tmp_path / name)
    for index in range(INPUT_COUNT):
        (directory := tmp_path / str(index)).mkdir()
        failure = find_failure(target, write_input(target, 0, index, directory))
        assert failure is None, f"input {index}: {failure.details}"


@pytest.mark.parametrize(
    "directory",
    [gzip.compress(b""), gzip.compress(b"\x09\x01"), b"\0\x89", gzip.compress(b"")[:10] + b"\xff"],
    ids=["empty", "missing entries", "not gzip", "invalid deflate stream"],
)
def test_corrupt_pmtiles_directory_raises(tmp_path, directory):
    target, path = load_target("tile_containers"), tmp_path / "tiles.pmtiles"
    data = bytearray(get_samples(target)[path.name])
    struct.pack_into("<QQ", data, 8, len(data), len(directory))  # The root directory's range.
    path.write_bytes(data + directory)
    with pytest.raises(aeromap.ImageryError, match="corrupt"):
        target.parse_file(path)


def test_tile_with_a_truncated_png_header_raises(tmp_path):
    (tmp_path / "17/65536").mkdir(parents=True)
    (tmp_path / "17/65536/65536.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\1IHDR" + bytes(20))
    with pytest.raises(aeromap.ImageryError, match="corrupt"):
        load_target("tile_containers").parse_file(tmp_path)


def test_memory_error_is_a_failure_even_inside_an_aeromap_error(tmp_path):
    (heap_kib,) = re.findall(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())

    def allocate_memory(path):
        try:
            # Earlier tests in this process may have left any part of the heap free.
            bytes(int(heap_kib) * 1024 + 2 * MAX_MEMORY_BYTES)
        except MemoryError as error:
            raise aeromap.ImageryError("corrupt") from error

    assert (
        "MemoryError" in find_failure(SimpleNamespace(parse_file=allocate_memory), tmp_path).details
    )


def test_other_exception_is_a_failure(tmp_path):
    failure = find_failure(SimpleNamespace(parse_file=int), tmp_path)
    assert failure.signature.startswith("TypeError")


def test_endless_loop_is_interrupted():
    with pytest.raises(CpuTimeoutError), limit_resources(cpu_time_s=0.1):
        for _ in itertools.count():
            pass
