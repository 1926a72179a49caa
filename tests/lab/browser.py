"""Headless Chromium: the one on PATH, else Debian's, unpacked into the cache."""

import contextlib
import os
import shutil

from playwright.sync_api import sync_playwright

from .cache import cached
from .images import unpack_debs

_OFF_THE_NETWORK = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def _chromium():
    installed = shutil.which("chromium") or shutil.which("chromium-browser")
    if installed:
        return installed, dict(os.environ)
    root = cached("chromium", lambda folder: unpack_debs(folder, "chromium-headless-shell"))
    libraries = [*root.glob("usr/lib/*-linux-gnu"), *root.glob("usr/lib/*-linux-gnu/pulseaudio")]
    environment = {**os.environ, "LD_LIBRARY_PATH": ":".join(map(str, libraries))}
    return root / "usr/lib/chromium/chromium-headless-shell", environment


@contextlib.contextmanager
def started():
    program, environment = _chromium()
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--no-first-run", *_OFF_THE_NETWORK]
        yield playwright.chromium.launch(executable_path=program, args=flags, env=environment)
