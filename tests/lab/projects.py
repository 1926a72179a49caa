"""Projects under real uv, Poetry and pixi, and conda environments, whose packages are small doubles."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from unittest import mock

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._cli.session import Session
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._cli.subjects import subject_named
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._findings.finding import Finding
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._fixes.managers import through_managers
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs.repair import repair
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._planning import repair_verdict

from . import installer
from .cache import CACHE, cached, run, tool
from .doubles import shared_object
from .venvs import distribution

POETRY, PIXI = "poetry==2.5.4", "pixi=0.69"


def tools():
    """A folder with uv, poetry, pixi and micromamba."""

    def create(folder):
        run(tool("uv"), "venv", "--quiet", "--python", sys.executable, folder / "poetry")
        run(tool("uv"), "pip", "install", "--quiet", "--python", folder / "poetry", POETRY)
        conda = tool("micromamba")
        run(conda, "create", "-y", "-q", "-p", folder / "pixi", "--override-channels", "-c", "conda-forge", PIXI)
        (folder / "bin").mkdir()
        os.chmod(shutil.copy(conda, folder / "bin"), 0o755)  # root runs no program that its group can write to
        for name in ("poetry", "pixi"):
            (folder / "bin" / name).symlink_to(folder / name / "bin" / name)

    own = cached("project-managers", create) / "bin"
    return f"{own}:{os.path.dirname(tool('uv'))}"


def variables_with_tools(home):
    """For a user of those tools. Only conda-forge's packages are kept between tests."""
    certificates = {name: it for name, it in os.environ.items() if name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")}
    return {
        **certificates,
        "HOME": str(home),
        "PATH": f"{tools()}:/usr/bin:/bin",
        "PIXI_CACHE_DIR": str(CACHE / "pixi"),
        "PIXI_TLS_ROOT_CERTS": "system",
        "POETRY_KEYRING_ENABLED": "false",
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_PYTHON": os.path.realpath(sys.executable),
    }


def gpu_package(name, version, code="", requires=()):
    """Its only tie to the GPU is a name in its native code."""
    native = shared_object("_core.so", 'const char *driver = "libcuda.so.1";')
    files = {f"{name}/__init__.py": f"version = {version!r}\n{code}\n", f"{name}/_core.so": native}
    return distribution(name, version, files, requires)


def publish(index, *packages):
    """Into a folder that is laid out as a package index."""
    for files in packages:
        name = next(it for it in files if it.endswith("/RECORD")).partition("-")[0].replace("_", "-")
        (index / name).mkdir(parents=True, exist_ok=True)
        installer.publish(index / name, files)
        wheels = sorted((index / name).glob("*.whl"))
        links = (
            f'<a href="{it.name}#sha256={hashlib.sha256(it.read_bytes()).hexdigest()}">{it.name}</a>' for it in wheels
        )
        (index / name / "index.html").write_text("\n".join(links))


def publish_for_conda(channel, name, version, files, links=()):
    for subdir in ("noarch", "linux-64"):
        (channel / subdir).mkdir(parents=True, exist_ok=True)
        if not (channel / subdir / "repodata.json").exists():
            (channel / subdir / "repodata.json").write_text(json.dumps({"info": {"subdir": subdir}, "packages": {}}))
    about = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": [], "subdir": "linux-64"}
    paths = [{"_path": it, "path_type": "hardlink", "size_in_bytes": len(files[it])} for it in files]
    paths += [{"_path": it, "path_type": "softlink", "size_in_bytes": 0} for it in dict(links)]
    info = {"info/index.json": json.dumps(about), "info/paths.json": json.dumps({"paths": paths, "paths_version": 1})}
    path = channel / f"linux-64/{name}-{version}-0.tar.bz2"
    with tarfile.open(path, "w:bz2") as archive:
        for member, content in {**info, **files}.items():
            data, entry = content.encode() if isinstance(content, str) else content, tarfile.TarInfo(member)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
        for member, target in dict(links).items():
            entry = tarfile.TarInfo(member)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    data, repodata = path.read_bytes(), json.loads((channel / "linux-64/repodata.json").read_text())
    digests = {"sha256": hashlib.sha256(data).hexdigest(), "md5": hashlib.md5(data).hexdigest(), "size": len(data)}
    repodata["packages"][path.name] = {**about, **digests}
    (channel / "linux-64/repodata.json").write_text(json.dumps(repodata))


def sh(command, variables, folder):
    finished = subprocess.run(
        command, shell=True, env=variables, cwd=folder, capture_output=True, text=True, check=False
    )
    assert finished.returncode == 0, f"{command}\n{finished.stdout}{finished.stderr}"
    return finished.stdout.strip()


def with_fix(prefix, variables, fix_for, is_broken, *, check_mode=False):
    """Repairs with a double of the diagnosis, whose one finding lasts while `is_broken()`. Returns the job's result."""

    def diagnosis(checks, facts, index_for):
        found = Finding("run-failed", "error", str(prefix), "it is broken", [], fix_for(facts["environments"][0]))
        return through_managers([found], facts) if is_broken() else []

    diagnosing = mock.patch.object(repair_verdict, "diagnose_after", diagnosis)
    with mock.patch.dict(os.environ, variables, clear=True), diagnosing, Session() as session:
        subject = subject_named(str(prefix), variables)
        return session.carry_out("repair", repair, [subject], check_mode=check_mode).result
