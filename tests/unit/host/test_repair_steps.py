"""A repair that is killed at each step, and one that can no longer be undone."""

import itertools
import os

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.cuda.plugins.module_utils._repair import repair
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
            repair.repair(self.item, "run", "proceed", check_mode=False)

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
