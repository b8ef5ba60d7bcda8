"""Run a job's tasks in this process."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import nullcontext

from aeromap.pipeline.executors.base import CompletionCallback
from aeromap.pipeline.job import Job, Task, TaskResult
from aeromap.utils.concurrency import create_thread_pool

# Jobs that share an executor run concurrently only if they have fewer model pixels than this.
MAX_CONCURRENT_SCENE_PX = 1024**2


class LocalExecutor:
    """Runs the model on one window while it reads the next and renders the previous one."""

    def __init__(self) -> None:
        self._large_scene_lock = threading.Lock()

    def run_tasks(self, job: Job, tasks: Sequence[Task], on_complete: CompletionCallback) -> None:
        pending: list[tuple[Task, TaskResult, list[Future[None]]]] = []

        def wait_for_pending() -> None:
            while pending:
                task, result, futures = pending.pop()
                for future in futures:
                    future.result()
                on_complete(task, result)

        extent = job.plan.predictor.imagery.window
        is_small = extent.width * extent.height < MAX_CONCURRENT_SCENE_PX
        with (
            nullcontext() if is_small else self._large_scene_lock,
            create_thread_pool(job.plan.options.model.thread_count) as pool,
            create_thread_pool(1) as reader,
        ):
            prefetched_tasks = reader.map(job.prefetch_task, tasks, buffersize=1)
            for task in tasks:
                result, tile_tasks = next(prefetched_tasks)()
                # Before the next tiles start, so that a commit contains only complete tasks.
                wait_for_pending()
                pending.append((task, result, list(map(pool.submit, tile_tasks))))
                del tile_tasks  # Free the prediction as soon as its tiles are rendered.
            wait_for_pending()
