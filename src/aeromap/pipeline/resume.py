"""Record completed tasks, and decide whether those of an interrupted job are still valid."""

import hashlib
import json
from pathlib import Path

from aeromap._version import __version__
from aeromap.core.tile_store import TileKey
from aeromap.pipeline.inputs import list_input_files
from aeromap.pipeline.job import Job, Stage, Task, TaskResult
from aeromap.pipeline.journal import SqliteTileStore
from aeromap.pipeline.plan import JobPlan

FINGERPRINT_KEY = (0, 0, 0)
# Increment it when the encoding of any record changes.
JOURNAL_FORMAT = 2


def compute_fingerprint(plan: JobPlan) -> bytes:
    """A digest of everything that determines the tiles, except the contents of the imagery."""
    options, outputs, grid = plan.options, plan.outputs, plan.scene.grid
    formats = {output.key: output.format.name for output in outputs.list_outputs()}
    imagery = grid.width, grid.height, grid.transform and grid.transform[:6], plan.scene.options
    rendering = options.model.signature, options.theme, options.draw, plan.windows
    tiling = outputs.min_zoom, outputs.max_zoom, outputs.tile_format
    return compute_digest([__version__, JOURNAL_FORMAT, imagery, rendering, formats, tiling])


class TaskTracker:
    """The `results` of a job's completed tasks, including valid ones from an earlier attempt."""

    def __init__(self, job: Job) -> None:
        self._journal = journal = job.journal
        self._store = SqliteTileStore(journal, "done")
        plan, tasks = job.plan, job.inference_tasks
        # An array output is not in the journal, and a single window is quick to recompute.
        self._is_resumable = job.plan.outputs.has_only_files and len(tasks) > 1
        self.notes: list[str] = []
        self.results = {
            key: TaskResult(*json.loads(self._store.get(key) or b""))
            for stage in Stage
            for key in self._store.list_keys(stage)
        }

        fingerprint_store = SqliteTileStore(journal, "identity")
        file_statuses = sorted(
            map(_get_file_status, list_input_files(plan.scene, plan.options.reference))
        )
        fingerprint = compute_fingerprint(job.plan) + compute_digest(file_statuses)
        is_unchanged = fingerprint_store.get(FINGERPRINT_KEY) == fingerprint
        if self.results and not (is_unchanged and self._verify_checksums(job)):
            self.notes.append("starting again: the input or the options have changed")
            self.results = {}
        if self.results:
            completed_count = len(tasks) - len(self.select_pending(tasks))
            self.notes.append(f"resuming: {completed_count} of {len(tasks)} windows are done")
        else:
            journal.clear()
            fingerprint_store.put(FINGERPRINT_KEY, fingerprint)
        journal.has_resumable_work = bool(self.results)
        if self._is_resumable:
            journal.enable_durable_commits()

    def select_pending(self, tasks: list[Task]) -> list[Task]:
        return [task for task in tasks if _get_key(task) not in self.results]

    def record_result(self, task: Task, result: TaskResult) -> None:
        """Mark `task` as complete. All of its output must already be in the journal."""
        self.results[_get_key(task)] = result
        if self._is_resumable:
            self._store.put(_get_key(task), json.dumps(result).encode())
            self._journal.commit()
            self._journal.has_resumable_work = True

    def _verify_checksums(self, job: Job) -> bool:
        return all(
            job.compute_checksum(task, job.plan.predictor.read_input) == result.checksum
            for task in job.inference_tasks
            if (result := self.results.get(_get_key(task)))
        )


def _get_key(task: Task) -> TileKey:
    return task.stage, task.window.left, task.window.top


def _get_file_status(path: Path) -> tuple[str, int, int, int]:
    """`st_ctime_ns` detects a file that was replaced by one of the same size and `st_mtime_ns`."""
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def compute_digest(value: object) -> bytes:
    return hashlib.sha256(ascii(value).encode()).digest()
