import copy

import pytest

import wildlife_det
from wildlife_det.export import pipeline
from wildlife_det.export.tracing import trace


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    """The trained run as ONNX, and the graph that was traced for it."""
    graphs = []

    def keep(*arguments, **options):
        graphs.append(trace(*arguments, **options))
        return copy.deepcopy(graphs[0])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "trace", keep)
        output = tmp_path_factory.mktemp("exports") / "my model (1), é=2"
        return wildlife_det.export_model(f"weights={trained.folder}", f"output={output}"), graphs[0]


@pytest.fixture
def graph(exported, monkeypatch):
    """The trained run's float32 graph, which `export` now takes instead of tracing it again for seconds."""
    graph = copy.deepcopy(exported[1])

    def traced(detector, info, *, half):
        assert not half
        return copy.deepcopy(graph)

    monkeypatch.setattr(pipeline, "trace", traced)
    return graph
