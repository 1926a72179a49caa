"""report.html: one file with its style, its script and its data. The script writes hosts' text only as text."""

from __future__ import annotations

import base64
import hashlib
import json
from importlib.resources import files

from .page_data import page_data
from .schema import Report

_ASSETS = files(__package__) / "assets"
_STYLES = ("screen.css", "narrow.css", "print.css")
_SCRIPTS = ("dom", "address", "search", "heading", "table", "problems", "work", "charts", "host", "main")


def page(report: Report) -> str:
    style = "".join(map(_asset, _STYLES))
    script = '"use strict";\n' + "".join(_asset(f"{name}.js") for name in _SCRIPTS)
    data = json.dumps(page_data(report), separators=(",", ":")).replace("<", "\\u003c")
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}"
    return _asset("page.html").format(policy=policy, style=style, script=script, data=data)


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
