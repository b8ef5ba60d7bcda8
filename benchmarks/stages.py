"""Run an aeromap command, and print its CPU time by stage: python benchmarks/stages.py ARGUMENTS

It samples the stacks of all Python threads, and attributes the CPU time of each thread to the
innermost frame that belongs to a stage. It needs Linux.
"""

import collections
import contextlib
import json
import runpy
import sys
import threading
import time
import traceback
from types import FrameType

SAMPLE_INTERVAL_S = 0.003
START_UP, OTHER = "Start-up and imports", "Other"
STAGE_BY_MODULE_PREFIX = {
    "importlib": START_UP,
    "aeromap.imagery": "Reading and resampling",
    "aeromap.inference.session": "Network",
    "aeromap.inference": "Post-processing",
    "aeromap.postprocess": "Post-processing",
    "aeromap.vectorize": "Vectorization",
    "aeromap.rendering": "Drawing",
    "aeromap.writers": "Compression and writing",
    "aeromap.pipeline.journal": "Compression and writing",
}


def find_stage(innermost_frame: FrameType) -> str:
    names = [
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(innermost_frame)
    ]
    stages = (
        stage
        for name in names
        for prefix, stage in STAGE_BY_MODULE_PREFIX.items()
        if name.startswith(prefix)
    )
    return next(stages, OTHER)


def sample_stacks(seconds_by_stage: dict[str, float], stop_event: threading.Event) -> None:
    cpu_times: dict[int, float] = collections.defaultdict(float)
    while not stop_event.wait(SAMPLE_INTERVAL_S):
        frames = sys._current_frames()
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            if thread.native_id and (frame := frames.get(thread.ident)):
                with contextlib.suppress(OSError):  # The thread has ended.
                    cpu_time = time.clock_gettime(time.pthread_getcpuclockid(thread.ident))
                    seconds_by_stage[find_stage(frame)] += cpu_time - cpu_times[thread.native_id]
                    cpu_times[thread.native_id] = cpu_time


def main() -> None:
    seconds_by_stage, stop_event = (
        dict.fromkeys(STAGE_BY_MODULE_PREFIX.values(), 0.0),
        threading.Event(),
    )
    seconds_by_stage[OTHER] = 0.0
    sampler = threading.Thread(target=sample_stacks, args=(seconds_by_stage, stop_event))
    sampler.start()
    try:
        runpy.run_module("aeromap", run_name="__main__")
    finally:
        stop_event.set()
        sampler.join()
        print(json.dumps(seconds_by_stage))


if __name__ == "__main__":
    main()
