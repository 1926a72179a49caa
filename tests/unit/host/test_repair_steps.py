"""A repair that is killed at each step, and one that can no longer be undone."""

import itertools
import os
import subprocess
import sys

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._as_owner import as_user
from ansible_collections.gpufleet.cuda.plugins.module_utils._discovery.shell import Shell
from ansible_collections.gpufleet.cuda.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.cuda.plugins.module_utils._repair import repair
from ansible_collections.gpufleet.cuda.plugins.module_utils._repair.activation import scripts_with
from lab import doubles, venvs
from lab.killing import die_at
from lab.mirror import digest


class Environment:
    def __init__(self, folder):
        self.root = doubles.write_tree(folder / "venv", venvs.venv(venvs.cudnn_wheel("9.1.0.70", ["old"])))
        wheel = doubles.write_wheel(folder, "nvidia-cudnn-cu12", "9.3.0.75", venvs.cudnn("9.3.0.75"))
        wheels = [{"requirement": "cudnn", "path": str(wheel), "sha256": digest(wheel)}]
        self.item = {"path": str(self.root), "site": f"{self.root}/{venvs.SITE}", "wheels": wheels, "remove": []}
        self.item.update(script=f"{self.root}/bin/activate", library_path=["/a b"])

    def files(self):
        found = [path for path in self.root.rglob("*") if path.is_file() and ".gpufleet-repair" not in path.parts]
        return {path.relative_to(self.root): path.read_bytes() for path in found}

    def repair(self):
        repair.recover(str(self.root), check_mode=False)
        if not (self.root / ".gpufleet-repair/run/done").exists():  # else an audit would find nothing to repair
            repair.repair([self.item], "run", "proceed", check_mode=False)

    def undo(self):
        repair.recover(str(self.root), check_mode=False)
        repair.undo(str(self.root), "run", "proceed", is_rollback=True, check_mode=False)


def is_cut_short(work, step):
    child = os.fork()
    if child == 0:
        try:
            die_at(step)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.parametrize("killed", ["repair", "undo"])
def test_after_a_kill_the_next_run_converges(tmp_path, killed):
    model = Environment(tmp_path)
    original = model.files()
    model.repair()
    assert model.files() != original
    for step in itertools.count(1):
        environment = Environment(tmp_path / str(step))
        if killed == "undo":
            environment.repair()
        if not is_cut_short(getattr(environment, killed), step):
            break
        getattr(environment, killed)()
        assert environment.files() == (model.files() if killed == "repair" else original), step
        assert len(list(environment.root.glob(f"{venvs.SITE}/*.dist-info"))) == 1
        assert os.listdir(environment.root / ".gpufleet-repair") == ["run" if killed == "repair" else "run.undone"]
    assert step > 10


def test_what_pip_has_changed_since_is_not_undone(tmp_path):
    environment = Environment(tmp_path)
    environment.repair()
    (environment.root / venvs.SITE / "nvidia/cudnn/lib/libcudnn.so.9").write_text("newer")
    before = environment.files()
    with pytest.raises(GpuFleetError, match="has changed since the repair"):
        environment.undo()
    assert environment.files() == before


def test_a_disk_that_fills_up_costs_no_file(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    environment = Environment(tmp_path)
    (environment.root / "bin/activate").write_text("# the user's")
    before = environment.files()
    monkeypatch.setattr(repair, "replace_bytes", full)
    with pytest.raises(GpuFleetError, match="No space left"):
        environment.repair()
    assert environment.files() == before


def test_using_the_environment_does_not_stand_in_the_way_of_a_rollback(tmp_path):
    environment, compiled = Environment(tmp_path), "nvidia/cudnn/__pycache__/__init__.pyc"
    site = doubles.write_tree(environment.root / venvs.SITE, {compiled: "old"})
    with next(site.glob("*.dist-info/RECORD")).open("a") as record:
        record.write(f"{compiled},,\n")
    before = environment.files()
    environment.repair()
    doubles.write_tree(site, {compiled: "new"})
    environment.undo()
    assert environment.files() == before


@pytest.mark.parametrize("journal", ["", '{"format": 1, "going": ["a', '{"format": 1}', '{"format": 2}', None])
def test_a_journal_that_cannot_be_trusted_is_named_and_the_saved_files_stay(tmp_path, journal):
    environment = Environment(tmp_path)
    environment.repair()
    path = environment.root / ".gpufleet-repair/run/journal.json"
    path.unlink() if journal is None else path.write_text(journal)
    before = sorted(environment.root.rglob("*"))

    with pytest.raises(GpuFleetError, match=str(path)):
        environment.undo()

    assert sorted(environment.root.rglob("*")) == before


def test_a_team_can_still_write_where_it_could(tmp_path):
    environment = Environment(tmp_path)
    (environment.root / "bin/activate").write_text("")
    subprocess.run(["chmod", "-R", "g+w", environment.root], check=True)

    for work in (environment.repair, environment.undo):
        work()
        assert [path for path in environment.root.glob("[bl]*/**/*") if not path.stat().st_mode & 0o020] == []


def test_a_fault_of_ours_is_not_taken_for_an_interruption():
    with pytest.raises(RuntimeError, match="KeyError: 'slip'"):
        as_user(os.geteuid(), lambda: {}["slip"])


@pytest.fixture
def activate(tmp_path):
    """Runs shell commands beside a real venv whose script has been given a store's generation and another folder."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    doubles.write_tree(
        tmp_path / "store", {"state.json": "", "generations/2/lib64/a": "", "current": doubles.Link("generations/2")}
    )
    script = tmp_path / "venv/bin/activate"
    earlier = """export LD_LIBRARY_PATH='/a b'"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"\n"""
    script.write_text(
        f"{script.read_text()}\n# Added by gpufleet.cuda, so that the libraries there are found.\n{earlier}"
    )
    for _ in range(2):
        script.write_bytes(scripts_with(str(script), [f"{tmp_path}/store/generations/1/lib64"])[str(script)])

    def run(shell, commands):
        line = f"set -e; {commands}; echo ${{LD_LIBRARY_PATH-unset}}"
        return subprocess.check_output(
            [shell, "-c", line], cwd=tmp_path, env={"PATH": os.environ["PATH"]}, text=True
        ).strip()

    return run


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_the_library_path_follows_the_store_and_ends_with_the_environment(activate, tmp_path, shell):
    start, added = ". venv/bin/activate", f"{tmp_path}/store/generations/2/lib64:/a b"

    assert activate(shell, f"{start}; {start}") == added
    assert activate(shell, f"{start}; deactivate") == "unset"
    assert (
        activate(shell, f"export LD_LIBRARY_PATH=/z; {start}; LD_LIBRARY_PATH=/m:$LD_LIBRARY_PATH; deactivate")
        == "/m:/z"
    )
    assert Shell({}).after([f"{tmp_path}/venv/bin/activate"]).entries("LD_LIBRARY_PATH")[1:] == ["/a b"]


def test_conda_takes_the_library_path_off_again(tmp_path):
    scripts = scripts_with(f"{tmp_path}/etc/conda/activate.d/a.sh", ["/a"])
    doubles.write_tree(tmp_path, scripts)
    line = "; ".join(f". {path}; echo ${{LD_LIBRARY_PATH-unset}}" for path in scripts)

    assert subprocess.check_output(["/bin/sh", "-c", line], env={}, text=True).split() == ["/a", "unset"]
