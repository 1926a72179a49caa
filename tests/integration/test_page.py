"""report.html in headless Chromium. With GPUFLEET_SCREENSHOT=docs/report.png, the README's picture is made anew."""

import os

import pytest

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.page import page as render
from lab import browser
from lab.reports import fleet, report_of, server


@pytest.fixture(scope="module")
def chromium():
    with browser.started() as started:
        yield started


@pytest.fixture
def show(chromium, tmp_path):
    page, complaints, requests = chromium.new_page(viewport={"width": 1200, "height": 900}), [], []
    page.on("pageerror", complaints.append)
    page.on("console", complaints.append)
    page.on("request", lambda request: requests.append(request.url))

    def show(report):
        (tmp_path / "report.html").write_text(render(report))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield show
    assert (complaints, requests) == ([], [(tmp_path / "report.html").as_uri()])
    page.close()


def test_the_verdict_the_problems_the_matrix_and_a_comparison(show):
    page = show(report_of(*fleet(48)))
    if os.environ.get("GPUFLEET_SCREENSHOT"):
        page.screenshot(path=os.environ["GPUFLEET_SCREENSHOT"], full_page=True)
    assert page.inner_text("h1") == "2 of 48 hosts need attention"
    assert page.locator(".cause b").all_inner_texts()[:3] == ["unreachable", "cudnn-older-than-build", "fleet-skew"]
    assert page.locator(".fix").first.inner_text() == "/srv/train/bin/pip install --no-deps 'nvidia-cudnn-cu12==9.3.*'"
    assert page.locator("#matrix tbody tr").count() == 5
    assert page.locator("#matrix .odd").all_inner_texts() == ["9.1.0, 9.3.0", "2.18.3"]

    page.fill("#search", "training 2.18.3")
    page.click("#matrix button")
    assert page.inner_text("#name") == "train03"
    assert "/opt/gpufleet/generations/3/lib64/libnccl.so.2 (ld.so.cache)" in page.inner_text("#details")
    page.fill("#other", "train01")
    assert "libcudnn" not in page.inner_text("#details")
    assert page.locator("#details .odd").first.inner_text().startswith("2.18.3")


def test_two_thousand_hosts_make_a_short_page(show):
    page = show(report_of(*fleet(2000)))
    assert page.locator("body *").count() < 600
    page.fill("#search", "infer1999")
    assert page.locator("#matrix button").all_inner_texts() == ["infer1999"]


def test_a_hosts_text_stays_text(show):
    markup = "</script><img src=x onerror=alert(1)><!--{style}"
    page = show(report_of({markup: server(venv=f"/{markup}", wheel="9.1.0"), "__proto__": server()}))
    page.locator("#matrix button").first.click()
    assert page.inner_text("#name") == markup
    assert page.locator("img").count() == 0
