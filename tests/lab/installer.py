"""Pastes printed pip commands for a Host's venv into a real installer, whose index has only doubles."""

import shlex
import shutil
import sys
import zipfile

from .cache import run, tool
from .venvs import SITE, VENV


def publish(folder, files, tag="py3-none-any"):
    """A wheel of what venvs.distribution gives."""
    info = next(name for name in files if name.endswith("/RECORD")).partition("/")[0]
    path = folder / info.replace(".dist-info", f"-{tag}.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            listed = f"{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,\n" if name == f"{info}/RECORD" else None
            wheel.writestr(name, content + listed if listed else content)
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
    return path


def paste(host, commands, *published):
    """In order. The installer is uv, which takes pip's options and starts much sooner."""
    index, site = host.path("/index"), host.path(f"{VENV}/{SITE}")
    shutil.rmtree(index, ignore_errors=True)
    index.mkdir()
    for files in published:
        publish(index, files)
    for record in site.glob("*/RECORD"):
        info = record.parent.name
        if f"{info}/RECORD" not in record.read_text():
            record.write_text(f"{record.read_text()}{info}/METADATA,,\n{info}/RECORD,,\n")
    for command in (part for line in commands for part in line.split(" && ")):
        words = shlex.split(command)
        verb, *arguments = [word for word in words[words.index(f"{VENV}/bin/pip") + 1 :] if word != "--yes"]
        # pip upgrades only what is named, and there is no source of a double to build.
        arguments = [word for word in arguments if word not in ("--upgrade", "--no-binary=:all:", "--no-cache-dir")]
        sources = ["--no-index", "--find-links", index] if verb == "install" else []
        run(tool("uv"), "pip", verb, "--no-cache", "--python", sys.executable, "--target", site, *sources, *arguments)
