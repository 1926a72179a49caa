"""`make tables`, against a package index on loopback whose wheels are doubles with the real files' clues."""

import functools
import http.server
import importlib
import io
import json
import shutil
import struct
import threading
import zipfile

import pytest
import yaml

from lab.cache import CHECKOUT
from lab.mirror import Mirror

HEADERS = {
    "include/cuda_config.h": '#define TF_CUDA_VERSION "14.1.0"',
    "include/cudnn_version.h": "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 40\n",
}
WHEELS = {
    ("tensorflow", "3.0.0"): (HEADERS, []),
    ("tensorflow", "3.0.1"): (HEADERS, []),
    ("tensorflow", "3.1.0rc0"): ({}, []),
    # Its code says 9.41.2, and beats its metadata.
    ("jax-cuda14-plugin", "1.0.0"): ({"a/_versions.so": b"\xbf" + struct.pack("<I", 94102)}, ["nvidia-cudnn>=9.8"]),
    ("torch", "3.0.0"): ({}, ["cuda-toolkit[cublas]==14.0.1", "nvidia-cudnn-cu14==9.42.0.1"]),
    ("cuda-toolkit", "14.0.1.0"): ({}, ["nvidia-cublas-cu14==14.2.0.7.*", "nvidia-nvjitlink<15,>=14.0.5"]),
}


class Handler(http.server.BaseHTTPRequestHandler):
    def __init__(self, wheels, *arguments):
        self.wheels = {f"{key[0].replace('-', '_')}-{key[1]}-cp314-cp314-linux_x86_64.whl": key for key in wheels}
        self.contents = wheels
        super().__init__(*arguments)

    def do_GET(self):
        name = self.path.strip("/")
        if name in self.wheels:
            whole = self.packed(*self.contents[self.wheels[name]])
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(whole)}")
            body = whole[first : last + 1]
        else:
            names = [file for file, (project, _) in self.wheels.items() if project == name]
            files = [{"filename": file, "url": f"/{file}", "upload-time": "2030-01-02T03:04:05Z"} for file in names]
            self.send_response(200 if files else 404)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            body = json.dumps({"files": files}).encode()
        self.end_headers()
        self.wfile.write(body)

    def packed(self, files, requirements):
        metadata, buffer = "".join(f"Requires-Dist: {it}\n" for it in requirements), io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as wheel:
            for name, content in {**files, "a.dist-info/METADATA": metadata}.items():
                wheel.writestr(zipfile.ZipInfo(name), content)
        return buffer.getvalue()

    def log_message(self, *_):
        pass


@pytest.fixture
def rewrite(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT)
    tool = importlib.import_module("tools.tables")
    for name in ("builds.yml", "releases.yml"):
        shutil.copy(tool.DATA / name, tmp_path)

    def rewrite(wheels, *mirrors):
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, wheels)) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}")
            try:
                return tool.rewrite(tmp_path, tool.Index(), mirrors)
            finally:
                server.shutdown()

    return rewrite


def test_the_next_releases_are_added_once_and_no_row_is_lost(rewrite, tmp_path):
    mirror = Mirror(tmp_path / "mirror")
    mirror.add_cudnn("9.42.0.1", b"a")
    mirror.add("nccl", "2.40.1-cuda14.0", "nccl", "2.40.1", b"a")
    before = {file: set(file.read_text().splitlines()) for file in tmp_path.glob("*.yml")}
    assert len(rewrite(WHEELS, str(mirror.root))) == 2
    with mirror.served():
        assert rewrite(WHEELS, mirror.url) == []
    assert all(lines < set(file.read_text().splitlines()) for file, lines in before.items())

    builds, releases = (yaml.safe_load((tmp_path / name).read_text()) for name in ("builds.yml", "releases.yml"))
    assert builds["tensorflow"]["releases"][-1] == {
        "from": "3.0.0",
        "to": "3.0",
        "python": ["3.14", "3.14"],
        "builds": {"14.1": "9.40"},
        "source": "wheel",
        "date": "2030-01-02",
    }
    assert builds["jax"]["releases"][-1]["builds"] == {"14": "9.41"}
    assert builds["torch"]["releases"][-1]["builds"] == {"14.0": "9.42"}
    assert releases["cuda"]["14.0.1"]["components"] == "cublas=14.2.0.7 nvjitlink=14.0.5"
    assert releases["wheels"]["14"]["components"] == "cublas=nvidia-cublas-cu14 nvjitlink=nvidia-nvjitlink"
    assert releases["labels"]["cudnn"]["9.42.0"] == {"source": "manifest", "date": "2024-01-01"}
    assert "2.40.1-cuda14.0" in releases["labels"]["nccl"]


def test_with_nothing_new_the_tables_are_written_as_they_are_committed(rewrite):
    assert rewrite({}) == []


def test_a_wheel_that_it_cannot_read_stops_it_and_changes_nothing(rewrite, tmp_path):
    before = (tmp_path / "releases.yml").read_text()
    with pytest.raises(Exception, match=r"tensorflow 3\.2\.0 does not tell"):
        rewrite({**WHEELS, ("tensorflow", "3.2.0"): ({}, [])})
    assert (tmp_path / "releases.yml").read_text() == before
