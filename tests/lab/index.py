"""A package index on loopback, whose wheels are doubles."""

import contextlib
import hashlib
import html
import http.server
import json
import re
import threading
import zipfile
from functools import partial
from pathlib import Path


class Index:
    """Its folder also serves as find-links. The attributes choose what the server can do."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.serves_json = self.serves_ranges = True
        self.serves_metadata = False
        self.authorization = None  # the header that it demands
        self.attributes = {}  # by file name
        self.requests, self.bytes_sent = [], 0

    def add(self, project, version, requires=(), files=None, tag="py3-none-any", **attributes):
        """Attributes are `yanked`, `requires_python` and `upload_time`."""
        name = f"{project.replace('-', '_')}-{version}"
        lines = ["Metadata-Version: 2.1", f"Name: {project}", f"Version: {version}"]
        lines += [f"Requires-Dist: {line}" for line in requires]
        path = self.folder / f"{name}-{tag}.whl"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
            for file, content in (files or {}).items():
                wheel.writestr(file, content)
            wheel.writestr(f"{name}.dist-info/METADATA", "\n".join(lines) + "\n")
            wheel.writestr(f"{name}.dist-info/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
            record = "".join(f"{item.filename},,{item.file_size}\n" for item in wheel.infolist())
            wheel.writestr(f"{name}.dist-info/RECORD", f"{record}{name}.dist-info/RECORD,,\n")
        self.attributes[path.name] = {key.replace("_", "-"): value for key, value in attributes.items()}
        return path

    def add_source(self, project, version):
        (self.folder / f"{project.replace('-', '_')}-{version}.tar.gz").write_text("A double that nobody may build.")

    @contextlib.contextmanager
    def served(self):
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, self)) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            self.url = f"http://127.0.0.1:{server.server_port}/simple"
            try:
                yield self
            finally:
                server.shutdown()


class _Handler(http.server.BaseHTTPRequestHandler):
    def __init__(self, index, *arguments):
        self.index = index
        super().__init__(*arguments)

    def do_GET(self):
        index, name = self.index, self.path.strip("/").rpartition("/")[2].replace("%2B", "+")
        index.requests.append(self.path)
        file = index.folder / name.replace(".whl.metadata", ".whl")
        if index.authorization not in (None, self.headers["Authorization"]):
            self.answer(401)
        elif self.path.startswith("/simple/"):
            self.page(sorted(index.folder.glob(f"{name.replace('-', '_')}-*")))
        elif not file.is_file() or (name.endswith(".metadata") and not index.serves_metadata):
            self.answer(404)
        elif name.endswith(".metadata"):
            with zipfile.ZipFile(file) as wheel:
                self.answer(200, wheel.read(next(it for it in wheel.namelist() if it.endswith("/METADATA"))))
        elif self.headers["Range"] and index.serves_ranges:
            whole = file.read_bytes()
            first, last = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"]).groups()
            first, end = (int(first), int(last or len(whole)) + 1) if first else (max(len(whole) - int(last), 0), None)
            part = whole[first:end]
            self.answer(206, part, {"Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(whole)}"})
        else:
            self.answer(200, file.read_bytes())

    do_HEAD = do_GET

    def page(self, files):
        rows = [
            {
                "filename": file.name,
                "url": f"../../files/{file.name}",
                "hashes": {"sha256": hashlib.sha256(file.read_bytes()).hexdigest()},
                "size": file.stat().st_size,
                "upload-time": "2024-01-02T03:04:05Z",
                **self.index.attributes.get(file.name, {}),
            }
            for file in files
        ]
        if self.index.serves_json:
            body = json.dumps({"meta": {"api-version": "1.1"}, "name": self.path.split("/")[2], "files": rows})
            kind = "application/vnd.pypi.simple.v1+json"
        else:
            body, kind = "".join(map(_anchor, rows)), "text/html"
        self.answer(200 if files else 404, body.encode(), {"Content-Type": kind})

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.index.bytes_sent += len(body)
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

    def log_message(self, *_):
        pass


def _anchor(row):
    data = "".join(f' data-{key}="{html.escape(str(row[key]))}"' for key in ("yanked", "requires-python") if key in row)
    return f'<a href="{row["url"]}#sha256={row["hashes"]["sha256"]}"{data}>{row["filename"]}</a>\n'
