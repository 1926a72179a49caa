import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._transfer import over_http
from lab.cache import CHECKOUT, Unavailable, in_ci


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """What this machine cannot run is skipped with the reason. In CI it stays a failure."""
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(Unavailable) and not in_ci():
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, str(call.excinfo.value))


@pytest.fixture
def nvidia_data():
    """NVIDIA's own manifests and tool output, which this repository does not carry."""
    folder = CHECKOUT.parent / "shared/nvidia"
    if not folder.is_dir():
        pytest.skip("../shared/nvidia is not there")
    return folder


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that downloads would have waited between attempts."""
    waited = []
    monkeypatch.setattr(over_http, "sleep", waited.append)
    return waited
