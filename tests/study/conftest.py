import pytest

from estimax.study import executors


@pytest.fixture(scope="session")
def kernel_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture
def computed(monkeypatch):
    """The spans that this process computes."""
    spans, run_unit = [], executors.run_unit

    def recording(unit, device):
        spans.extend(task.span for task in unit)
        return run_unit(unit, device)

    monkeypatch.setattr(executors, "run_unit", recording)
    return spans
