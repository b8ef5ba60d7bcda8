import mmap
import pickle
import sys
from pathlib import Path
from unittest.mock import MagicMock, Mock

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state

import aeromap
from aeromap.core.classes import CLASSES
from aeromap.inference.loader import load_model
from aeromap.inference.session import (
    ARENA_REGION_BYTES,
    PROVIDERS,
    GraphRunner,
    preload_cuda_libraries,
)
from aeromap.model_file.archive import MAIN_GRAPH
from aeromap.model_file.registry import open_model_file


def test_cuda_never_falls_back_silently(patch, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(aeromap.ModelError, match="onnxruntime-gpu"):
        aeromap.translate(patch, device="cuda")


@pytest.fixture
def cuda_runtime(monkeypatch):
    """Mocks of the ONNX Runtime functions that need a GPU. It records the order of their calls."""
    runtime = MagicMock()
    runtime.get_available_providers.return_value = list(PROVIDERS.values())
    runtime.InferenceSession.return_value.get_providers.return_value = list(PROVIDERS.values())
    for name in ("preload_dlls", "get_available_providers", "InferenceSession"):
        monkeypatch.setattr(onnxruntime, name, getattr(runtime, name))
    preload_cuda_libraries.cache_clear()
    yield runtime
    preload_cuda_libraries.cache_clear()


def test_cuda_libraries_are_preloaded_first_and_only_for_cuda(cuda_runtime, lookup_model):
    load_model(open_model_file(lookup_model), "cpu")
    cuda_runtime.preload_dlls.assert_not_called()
    cuda_runtime.reset_mock()
    load_model(open_model_file(lookup_model), "cuda")
    names = [call[0] for call in cuda_runtime.method_calls]
    assert names == ["preload_dlls", "get_available_providers", "InferenceSession"]


def test_unpickled_runner_preloads_cuda_libraries(cuda_runtime, lookup_model):
    serialised_runner = pickle.dumps(GraphRunner(open_model_file(lookup_model), "cuda"))
    preload_cuda_libraries.cache_clear()
    pickle.loads(serialised_runner).get_session(MAIN_GRAPH)
    assert cuda_runtime.preload_dlls.call_count == 2


def test_session_that_starts_on_the_cpu_raises(cuda_runtime, lookup_model):
    cuda_runtime.InferenceSession.return_value.get_providers.return_value = [PROVIDERS["cpu"]]
    with pytest.raises(aeromap.ModelError, match=r"could not start CUDA.*\[cuda,cudnn\]"):
        load_model(open_model_file(lookup_model), "cuda")


def test_cuda_initialisation_error_is_reported(cuda_runtime, lookup_model):
    cuda_runtime.InferenceSession.side_effect = RuntimeError("CUDA failure 35: old driver\nstack")
    with pytest.raises(aeromap.ModelError, match=r"on cuda: CUDA failure 35: old driver$"):
        load_model(open_model_file(lookup_model), "cuda")


def test_provider_failure_during_a_run_is_not_retried_on_the_cpu(lookup_model):
    runner = GraphRunner(open_model_file(lookup_model))
    session = runner.get_session(MAIN_GRAPH)
    session._sess = Mock(wraps=session._sess)
    session._sess.run.side_effect = onnxruntime_pybind11_state.EPFail("device lost")
    with pytest.raises(aeromap.ModelError, match="device lost"):
        runner.run(MAIN_GRAPH, rgb=np.zeros((1, 16, 16, 3), np.uint8))


def test_cuda_session_is_float_and_predicts_same_classes(patch, tmp_path, monkeypatch):
    """The CPU provider runs the CUDA session options, and saves the graph that it optimised."""
    options_type, graph_path = onnxruntime.SessionOptions, tmp_path / "optimised.onnx"

    def create_options():
        options = options_type()
        options.optimized_model_filepath = str(graph_path)
        return options

    monkeypatch.setattr(onnxruntime, "SessionOptions", create_options)
    monkeypatch.setitem(PROVIDERS, "cuda", "CPUExecutionProvider")
    classes, has_integer_convolution = {}, {}
    for device in ("cpu", "cuda"):
        model = load_model(open_model_file("carto"), device)
        classes[device] = model.predict_logits(np.ascontiguousarray(patch))[: len(CLASSES)].argmax(
            0
        )
        operators = {node.op_type for node in onnx.load(graph_path).graph.node}
        has_integer_convolution[device] = "QLinearConv" in operators
    assert has_integer_convolution == {"cpu": True, "cuda": False}
    assert (classes["cpu"] == classes["cuda"]).mean() > 0.97


def test_cuda_does_not_benchmark_convolution_algorithms(cuda_runtime, lookup_model):
    load_model(open_model_file(lookup_model), "cuda")
    ((provider, options),) = cuda_runtime.InferenceSession.call_args.args[2]
    assert provider == PROVIDERS["cuda"] and options["cudnn_conv_algo_search"] == "HEURISTIC"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/statm")
def test_closing_sessions_frees_their_arena(lookup_model):
    def get_virtual_bytes():
        return int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE

    runner = GraphRunner(open_model_file(lookup_model), threads=1)
    runner.run(MAIN_GRAPH, rgb=np.zeros((1, 16, 16, 3), np.uint8))
    initial_bytes = get_virtual_bytes()
    runner.close_sessions()
    assert initial_bytes - get_virtual_bytes() > ARENA_REGION_BYTES / 2
