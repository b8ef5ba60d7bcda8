"""ONNX Runtime sessions for the graphs of a model file."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from aeromap.core.quantisation import Quantisation
from aeromap.errors import ModelError, OptionError
from aeromap.model_file.registry import ModelFile
from aeromap.utils.cache import LruCache
from aeromap.utils.concurrency import get_cpu_count

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
# By default, cuDNN times every algorithm for each new window size, and TF32 has 10-bit precision.
CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}
LOG_SEVERITY_FATAL = 4
# Address space only. By default, the arena grows in regions, whose fragments add 70% to its memory.
ARENA_REGION_BYTES = 2**29
# Only a model that runs on whole windows needs such a region. This is for the graphs of the others.
TILE_ARENA_REGION_BYTES = 2**26
MAX_GRAPH_COUNT = 3
MAX_THREADS_PER_CPU = 4
CUDA_REMEDY = (
    'run: pip uninstall onnxruntime onnxruntime-gpu && pip install "onnxruntime-gpu[cuda,cudnn]"'
)

# ORT_DISABLE_TELEMETRY has no effect if the host program imported ONNX Runtime before aeromap.
onnxruntime.disable_telemetry_events()


@functools.cache
def preload_cuda_libraries() -> None:
    """The CUDA and cuDNN libraries that pip installs are not on the dynamic loader's path."""
    onnxruntime.preload_dlls()


def _register_new_arena(region_bytes: int) -> None:
    """Replace the process's shared arena, which is the only one that can be configured."""
    memory_info = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    config = onnxruntime.OrtArenaCfg({"initial_chunk_size_bytes": region_bytes})
    onnxruntime.create_and_register_allocator(memory_info, config)


def open_session(
    graph: bytes, device: str, thread_count: int, region_bytes: int = TILE_ARENA_REGION_BYTES
) -> onnxruntime.InferenceSession:
    """Load the serialised ONNX model `graph` on `device`, a key of `PROVIDERS`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = LOG_SEVERITY_FATAL
    # Other threads read and render concurrently, and input sizes vary between calls.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.use_env_allocators", "1")
    # A graph may reference other files as its weights. No file resolves under this directory.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    if device == "cuda":
        preload_cuda_libraries()
        # The CUDA provider has no integer convolution. This folds the weights back to floats.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    providers = [(PROVIDERS[device], CUDA_OPTIONS if device == "cuda" else {})]
    _register_new_arena(region_bytes)
    try:
        # By default, a provider's failure at any time moves the session to the CPU.
        return onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)
    finally:
        # The session is now the only owner of its arena, and frees it.
        _register_new_arena(TILE_ARENA_REGION_BYTES)


def get_output_quantisation(session: onnxruntime.InferenceSession) -> Quantisation:
    """A graph whose output is uint8 has the fields of `Quantisation` in its metadata."""
    metadata = session.get_modelmeta().custom_metadata_map
    return Quantisation(
        **{key: float(metadata[key]) for key in Quantisation._fields if key in metadata}
    )


class GraphRunner:
    """Runs the graphs of `file`, each loaded on first use. It is thread-safe and picklable."""

    def __init__(self, file: ModelFile, device: str = "cpu", threads: int | None = None) -> None:
        if device not in PROVIDERS:
            raise OptionError("device", device, f"must be one of: {', '.join(PROVIDERS)}")
        if threads is not None and threads < 1:
            raise OptionError("threads", threads, "must be 1 or more")
        if device == "cuda":
            preload_cuda_libraries()  # It also registers the provider, if that is a plugin.
        if PROVIDERS[device] not in onnxruntime.get_available_providers():
            raise ModelError(f"this ONNX Runtime has no CUDA; {CUDA_REMEDY}")
        self.file, self.device = file, device
        self.thread_count = min(threads or get_cpu_count(), MAX_THREADS_PER_CPU * get_cpu_count())
        self._sessions: LruCache[onnxruntime.InferenceSession] = LruCache(MAX_GRAPH_COUNT)

    def close_sessions(self) -> None:
        """Free the memory of the graphs. They are loaded again on their next use."""
        self._sessions = LruCache(MAX_GRAPH_COUNT)

    def get_session(self, graph: str) -> onnxruntime.InferenceSession:
        """The session of the archive member `graph`."""
        return self._sessions.get(graph, lambda: self._load_graph(graph))

    def run(self, graph: str, **inputs: NDArray[Any]) -> NDArray[Any]:
        """Return the first output of `graph`. Inputs that it does not declare are ignored."""
        session = self.get_session(graph)
        with self._wrap_runtime_errors():
            feeds = {node.name: inputs[node.name] for node in session.get_inputs()}
            return np.asarray(session.run(None, feeds)[0])

    def _load_graph(self, graph: str) -> onnxruntime.InferenceSession:
        content = self.file.read(graph)
        runs_on_windows = self.file.metadata.output == "labels"
        region_bytes = ARENA_REGION_BYTES if runs_on_windows else TILE_ARENA_REGION_BYTES
        try:
            session = open_session(content, self.device, self.thread_count, region_bytes)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise ModelError(
                f"{self.file.path}: ONNX Runtime cannot load {graph} on {self.device}: "
                f"{_get_first_line(error)}"
            ) from error
        if PROVIDERS[self.device] not in session.get_providers():
            raise ModelError(
                f"ONNX Runtime could not start CUDA; check the NVIDIA driver, or {CUDA_REMEDY}"
            )
        return session

    @contextmanager
    def _wrap_runtime_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            message = f"{self.file.path}: the model failed: {_get_first_line(error)}"
            raise ModelError(message) from error


def _get_first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
