"""A stack's modulefile under Debian's real Lmod and environment-modules. The libraries and nvcc are doubles."""

import json
import shlex

import pytest

from lab import hosts, services
from lab.stores import StoreBench, compiler

SYSTEMS = {"lmod": "/usr/share/lmod/lmod/init/bash", "environment-modules": "/usr/share/modules/init/bash"}
SHOW = "python3 -c 'import json, os; print(json.dumps(dict(os.environ)))'"
OWN = "export XLA_FLAGS=--own CPATH=/own CUDNN_PATH=/own/cudnn LC_ALL=C.UTF-8"


@pytest.fixture(params=SYSTEMS)
def shell(request, tmp_path):
    """Runs commands as an ordinary user, and gives the variables at each SHOW, less the module system's own."""
    (tmp_path / "sw").mkdir()
    layer = services.layer(request.param, request.param)
    with hosts.started("debian13", layer, shared=[(tmp_path / "sw", str(tmp_path / "sw"), False)]) as host:

        def run(*commands):
            host.write("/tmp/script", "\n".join([f". {SYSTEMS[request.param]}", OWN, *commands, "! test -e ran"]))
            return [
                {name: it for name, it in json.loads(line).items() if not name.startswith(("_", "LOADED", "GPUFLEET"))}
                for line in host.sh("bash /tmp/script", user="alice").splitlines()
            ]

        host.sh(f"chmod a+rx {' '.join(map(str, [tmp_path, *tmp_path.parents][:-2]))}")
        yield run


def with_compiler(stack):
    return stack.archive("12.4.131", "nvcc", compiler("12.4.131"))


@pytest.mark.parametrize(
    ("shell", "root"),
    [*((name, "a+b@1,0%~") for name in SYSTEMS), ("environment-modules", "[exec touch ran] {größe} *!")],
    indirect=["shell"],
)
def test_it_sets_what_env_sh_does_and_takes_it_all_back(tmp_path, shell, root):
    stack = StoreBench(tmp_path, f"sw/{root}/one", stack=True)
    assert bool(stack.install(with_compiler(stack), "9.3.0.75").notes) == (" " in root)
    (tmp_path / "sw/modules").symlink_to(f"{root}/modulefiles")
    use, source = f"module use {tmp_path}/sw/modules", f". {shlex.quote(str(stack.prefix))}/current/env.sh"
    steps = "module load gpufleet/one", SHOW, "module unload gpufleet/one", SHOW
    before, loaded, unloaded, sourced = shell(use, "unset CUDNN_PATH", SHOW, *steps, source, SHOW)
    assert loaded["CUDA_HOME"] == f"{stack.prefix}/generations/1"
    assert loaded == sourced
    assert unloaded == before


def test_an_unload_after_an_upgrade_takes_back_the_generation_that_was_loaded(tmp_path, shell):
    stack, file = StoreBench(tmp_path, "sw/one", stack=True), tmp_path / "sw/modulefiles/gpufleet/one"
    stack.install(with_compiler(stack))
    earlier = file.read_text()
    stack.install("9.3.0.75", remove=[("nvcc", None)])
    file.with_name(".later").write_text(file.read_text())
    file.write_text(earlier)
    file.chmod(0o666)
    steps = "module load gpufleet/one", SHOW, f"cat {file.parent}/.later > {file}", "module unload gpufleet/one"
    before, loaded, unloaded = shell(f"module use {tmp_path}/sw/modulefiles", SHOW, *steps, SHOW)
    assert loaded["CUDA_HOME"] == f"{stack.prefix}/generations/1"
    assert unloaded == before
