"""Jobs that are killed, interrupted, run twice at once, or run out of disk space."""

import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers import read_raster, run_cli, serve_static_files, write_raster

import aeromap
from aeromap.pipeline.job import Job

WINDOW_PX = 256
# Exits without any cleanup at a given call of a method of `Journal`.
CRASHING_SCRIPT = f"""
import itertools, os, sys, aeromap
from aeromap.pipeline.journal import Journal
source, output, method_name, fatal_call = sys.argv[1:]
call_numbers, method = itertools.count(1), getattr(Journal, method_name)
def call_or_exit(*arguments):
    return os._exit(9) if next(call_numbers) == int(fatal_call) else method(*arguments)
setattr(Journal, method_name, call_or_exit)
aeromap.translate(source, output, window={WINDOW_PX})
"""


class CallbackObserver(aeromap.Observer):
    """Calls `callback` when `task_count` tasks are complete."""

    def __init__(self, task_count, callback):
        self.remaining_count, self.callback = task_count, callback

    def advanced(self, share):
        self.remaining_count -= 1
        if self.remaining_count == 0:
            self.callback()


@pytest.fixture(scope="module")
def strip(town):
    """An image that needs at least three windows, whatever the output."""
    return np.tile(town[140:204], (1, 2, 1))[:, :1300]


@pytest.fixture(scope="module")
def strip_tif(strip, tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("strip") / "strip.tif", strip)


def list_names(directory):
    return [path.name for path in directory.iterdir()]


def has_note(result, prefix):
    return any(note.startswith(prefix) for note in result.notes)


def interrupt_job(source, output, **options):
    observer = CallbackObserver(2, lambda: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        aeromap.translate(source, output, window=WINDOW_PX, observer=observer, **options)
    assert not output.exists()


@pytest.mark.parametrize(
    ("name", "method_name", "fatal_call"),
    [
        ("m.tif", "add_records", 7),
        ("m.tif", "close", 1),
        ("m.pmtiles", "add_records", 20),
        ("m.geojson", "commit", 4),
    ],
)
def test_a_killed_job_resumes_to_the_same_bytes(strip_tif, tmp_path, name, method_name, fatal_call):
    expected, output = tmp_path / "expected" / name, tmp_path / "resumed" / name
    aeromap.translate(strip_tif, expected, window=WINDOW_PX)
    arguments = [strip_tif, output, method_name, str(fatal_call)]
    assert subprocess.run([sys.executable, "-c", CRASHING_SCRIPT, *arguments]).returncode == 9
    result = aeromap.translate(
        strip_tif, output, window=WINDOW_PX, overwrite=method_name == "close"
    )
    assert has_note(result, "resuming")
    assert output.read_bytes() == expected.read_bytes() and list_names(output.parent) == [name]


def test_completed_windows_are_not_recomputed(strip_tif, tmp_path, monkeypatch):
    output, classes = tmp_path / "m.tif", tmp_path / "c.tif"
    interrupt_job(strip_tif, output, classes=classes, draw="scores")
    tasks, prefetch_task = [], Job.prefetch_task
    monkeypatch.setattr(Job, "prefetch_task", lambda *a: tasks.append(a[1]) or prefetch_task(*a))
    result = aeromap.translate(strip_tif, output, window=WINDOW_PX, classes=classes, draw="scores")
    assert "resuming: 2 of 3 windows are done" in result.notes and len(tasks) == 1
    expected = aeromap.translate(strip_tif, classes=True).classes
    assert np.array_equal(read_raster(classes)[..., 0], expected)


@pytest.mark.parametrize("change", ["theme", "bands", "file", "array", "journal"])
def test_resume_restarts_when_input_changes(strip, tmp_path, change):
    def create_source(pixels):
        if change == "array":
            return pixels
        write_raster(tmp_path / "in.tif", pixels)
        os.utime(tmp_path / "in.tif", (0, 0))
        return tmp_path / "in.tif"

    source, output = create_source(strip), tmp_path / "m.tif"
    interrupt_job(source, output)
    options = {"theme": {"theme": "dark"}, "bands": {"bands": [3, 2, 1]}}.get(change, {})
    if change in ("file", "array"):
        source = create_source(strip[::-1])
    if change == "journal":
        next(tmp_path.glob(".*/journal.sqlite")).write_bytes(b"corrupt" * 999)
        with pytest.warns(aeromap.AeromapWarning, match="corrupt"):
            result = aeromap.translate(source, output, window=WINDOW_PX)
    else:
        result = aeromap.translate(source, output, window=WINDOW_PX, **options)
        assert has_note(result, "starting again")
    assert not has_note(result, "resuming")
    assert np.array_equal(read_raster(output), aeromap.translate(source, **options).pixels)


def test_resume_restarts_when_the_reference_changes(
    street_pixels, lookup_model, reference_path, tmp_path
):
    source = write_raster(tmp_path / "in.tif", np.tile(street_pixels[:100], (1, 3, 1)))
    output, options = tmp_path / "m.geojson", {"model": lookup_model, "reference": reference_path}
    for name, expected_note in (("Elm", "resuming"), ("Oak", "starting again")):
        output.unlink(missing_ok=True)
        interrupt_job(source, output, **options)
        if name == "Oak":
            reference_path.write_text(reference_path.read_text().replace("Elm", name))
        result = aeromap.translate(source, output, window=WINDOW_PX, **options)
        assert has_note(result, expected_note) and f"{name} Street" in output.read_text()


def test_a_job_with_a_url_input_resumes(strip_tif, tmp_path):
    with serve_static_files(strip_tif.parent) as url:
        interrupt_job(url + "strip.tif", tmp_path / "m.tif")
        result = aeromap.translate(url + "strip.tif", tmp_path / "m.tif", window=WINDOW_PX)
    assert has_note(result, "resuming")


def test_a_second_job_on_the_same_output_is_refused(strip_tif, tmp_path):
    output, processes = tmp_path / "m.tif", []

    def start_other_jobs():
        with pytest.raises(aeromap.OutputError, match="another job"):
            aeromap.translate(strip_tif, tmp_path / "other.tif", classes=output)
        processes.append(run_cli("translate", strip_tif, output, "--overwrite", "--theme", "dark"))

    observer = CallbackObserver(1, start_other_jobs)
    aeromap.translate(strip_tif, output, window=WINDOW_PX, observer=observer)
    assert processes[0].returncode == 1 and "another job is writing it" in processes[0].stderr
    assert np.array_equal(read_raster(output), aeromap.translate(strip_tif).pixels)
    assert list_names(tmp_path) == ["m.tif"]


@pytest.mark.parametrize(("name", "limit_kb"), [("m.tif", 70), ("m.mbtiles", 40), ("m.gpkg", 100)])
def test_a_full_disk_preserves_the_previous_output(strip_tif, tmp_path, name, limit_kb):
    resource = pytest.importorskip("resource")
    output = tmp_path / name
    output.write_text("the previous map")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit_kb * 1024, limits[1]))
    try:
        with pytest.raises(aeromap.OutputError, match=re.compile(r"\A.*cannot be written.*\Z")):
            aeromap.translate(strip_tif, output, window=WINDOW_PX, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert output.read_text() == "the previous map"
    aeromap.translate(strip_tif, output, window=WINDOW_PX, overwrite=True)
    assert list_names(tmp_path) == [name]
