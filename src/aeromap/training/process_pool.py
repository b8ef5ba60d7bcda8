"""Processes that train separate runs at the same time."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import cv2
import torch

from aeromap.training.allocator import keep_freed_memory
from aeromap.utils.concurrency import get_cpu_count


def create_process_pool(process_count: int) -> ProcessPoolExecutor:
    """The processes divide the cores equally. They are spawned, because CUDA forbids forking."""
    thread_count = max(1, get_cpu_count() // process_count)
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(process_count, context, _initialise_process, (thread_count,))


def _initialise_process(thread_count: int) -> None:
    torch.set_num_threads(thread_count)
    cv2.setNumThreads(thread_count)
    keep_freed_memory()
