"""A repair that is killed at each step, and one that can no longer be undone."""

import fcntl
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._discovery.shell import ShellEnvironment
from ansible_collections.gpufleet.cuda.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.cuda.plugins.module_utils._repair import repair, swap, tools
from ansible_collections.gpufleet.cuda.plugins.module_utils._repair.activation import scripts_with
from ansible_collections.gpufleet.cuda.plugins.module_utils._repair.records import repairs_in
from ansible_collections.gpufleet.cuda.plugins.module_utils._repair.uninstall import uninstall_repairs
from ansible_collections.gpufleet.cuda.plugins.module_utils._system.users import as_user
from lab import doubles, installer, venvs
from lab.cache import run
from lab.doubles import contents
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

    def in_shell(shell, commands):
        line = f"set -e; {commands}; echo ${{LD_LIBRARY_PATH-unset}}"
        return subprocess.check_output(
            [shell, "-c", line], cwd=tmp_path, env={"PATH": os.environ["PATH"]}, text=True
        ).strip()

    return in_shell


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_the_library_path_follows_the_store_and_ends_with_the_environment(activate, tmp_path, shell):
    start, added = ". venv/bin/activate", f"{tmp_path}/store/generations/2/lib64:/a b"

    assert activate(shell, f"{start}; {start}") == added
    assert activate(shell, f"{start}; deactivate") == "unset"
    assert (
        activate(shell, f"export LD_LIBRARY_PATH=/z; {start}; LD_LIBRARY_PATH=/m:$LD_LIBRARY_PATH; deactivate")
        == "/m:/z"
    )
    assert ShellEnvironment({}).after([f"{tmp_path}/venv/bin/activate"]).entries("LD_LIBRARY_PATH")[1:] == ["/a b"]


def test_conda_takes_the_library_path_off_again(tmp_path):
    scripts = scripts_with(f"{tmp_path}/etc/conda/activate.d/a.sh", ["/a"])
    doubles.write_tree(tmp_path, scripts)
    line = "; ".join(f". {path}; echo ${{LD_LIBRARY_PATH-unset}}" for path in scripts)

    assert subprocess.check_output(["/bin/sh", "-c", line], env={}, text=True).split() == ["/a", "unset"]


def tool_wheel(folder, version):
    files = {
        "tool/__init__.py": f"def main():\n    print('tool {version}')\n",
        f"tool-{version}.data/scripts/raw": "#!python\nimport sys; print(sys.prefix)\n",
        f"tool-{version}.data/platlib/tool/native.so": version,
        f"tool-{version}.data/data/share/tool/{version}.txt": "",
        f"tool-{version}.data/headers/tool.h": "",
        f"tool-{version}.dist-info/entry_points.txt": "[console_scripts]\ntool = tool:main\n[other]\nno = tool:main\n",
    }
    return installer.publish(folder, venvs.distribution("tool", version, files))


def files_in(root):
    paths = [path for path in root.rglob("*") if not {".gpufleet-repair", "__pycache__"} & set(path.parts)]
    return {str(path.relative_to(root)) for path in paths if path.is_file()}


def test_any_wheel_is_laid_out_as_pip_does_it(tmp_path):
    ours, pips = tmp_path / "my venv", tmp_path / "pips"
    old, new = (tool_wheel(tmp_path, version) for version in ("1", "2"))

    def pip(prefix, *arguments):
        run(sys.executable, "-m", "pip", "--python", prefix / "bin/python", "--isolated", *arguments)

    for prefix, wheel in ((ours, old), (pips, new)):
        run(sys.executable, "-m", "venv", "--without-pip", prefix)
        pip(prefix, "install", "--no-index", wheel)
    before = files_in(ours)
    wheels = [{"requirement": "tool==2", "path": str(new), "sha256": digest(new)}]
    site = str(next(ours.glob("lib/*/site-packages")))
    item = {"path": str(ours), "site": site, "wheels": wheels, "remove": [], "script": None, "library_path": []}

    repair.repair([item], "run", "proceed", check_mode=False)

    assert {os.path.basename(name) for name in files_in(ours) ^ files_in(pips)} <= {"REQUESTED", "direct_url.json"}
    assert (run(ours / "bin/tool").strip(), run(ours / "bin/raw").strip()) == ("tool 2", str(ours))
    repair.undo(str(ours), "run", "proceed", is_rollback=True, check_mode=False)
    assert (files_in(ours), run(ours / "bin/tool").strip()) == (before, "tool 1")
    repair.repair([item], "again", "proceed", check_mode=False)
    pip(ours, "uninstall", "--yes", "tool")  # which goes by the RECORD that was written
    assert [name for name in files_in(ours) if "tool" in name or "raw" in name] == []


@pytest.fixture
def roots_for_a_team():
    """An environment of root's that a group may write to, beside a folder that only root may."""
    if os.geteuid() != 0:
        pytest.skip("it takes root")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        environment = Environment(Path(folder))
        (environment.root / "bin/activate").write_text("")
        run("chgrp", "-R", "4711", environment.root)
        run("chmod", "-R", "g+w", environment.root)
        environment.guarded = doubles.write_tree(Path(folder, "guarded"), {"libcudnn.so.9": "root's", "key": "secret"})
        (environment.guarded / "key").chmod(0o600)
        yield environment


def test_root_does_not_follow_a_link_that_a_team_could_have_put_there(roots_for_a_team):
    folder = roots_for_a_team.root / venvs.SITE / "nvidia/cudnn/lib"
    shutil.rmtree(folder)
    folder.symlink_to(roots_for_a_team.guarded)
    with pytest.raises(GpuFleetError, match="leads through a link"):
        roots_for_a_team.repair()
    assert {it.name: it.read_text() for it in folder.iterdir()} == {"libcudnn.so.9": "root's", "key": "secret"}


def test_root_does_not_read_through_such_a_link_either(roots_for_a_team):
    script = roots_for_a_team.root / "bin/activate"
    script.unlink()
    script.symlink_to(roots_for_a_team.guarded / "key")
    roots_for_a_team.repair()
    assert "secret" not in script.read_text()


def test_such_an_environment_is_still_repaired_and_stays_roots(roots_for_a_team):
    before = roots_for_a_team.files()
    for work, is_as_before in ((roots_for_a_team.repair, False), (roots_for_a_team.undo, True)):
        work()
        assert (roots_for_a_team.files() == before) == is_as_before
        assert {path.stat().st_uid for path in roots_for_a_team.root.rglob("*")} == {0}


def test_one_that_others_can_change_only_in_part_is_refused(roots_for_a_team):
    roots_for_a_team.root.chmod(0o755)
    with pytest.raises(GpuFleetError, match="Users other than root can change"):
        roots_for_a_team.repair()


@pytest.fixture
def repaired_twice(tmp_path):
    """The environment, and its files before."""
    environment = Environment(tmp_path)
    doubles.write_tree(environment.root, {"bin/activate": b"deactivate () {\n    unset VIRTUAL_ENV\n}\n"})
    before = environment.files()
    environment.repair()
    repair.repair([{**environment.item, "library_path": ["/c"]}], "second", "proceed", check_mode=False)
    return environment, before


def test_an_uninstall_undoes_both_repairs_as_its_check_foretold(repaired_twice):
    environment, before = repaired_twice
    foretold = uninstall_repairs(str(environment.root), "refuse", check_mode=True)
    assert environment.files() != before

    assert uninstall_repairs(str(environment.root), "refuse", check_mode=False) == foretold
    assert (environment.files(), foretold.notes) == (before, [])
    assert not (environment.root / ".gpufleet-repair").exists()


def test_an_uninstall_leaves_packages_that_pip_has_changed_since_but_not_the_library_path(repaired_twice):
    environment, before = repaired_twice
    library = environment.root / venvs.SITE / "nvidia/cudnn/lib/libcudnn.so.9"
    library.write_bytes(b"from pip")

    (note,) = uninstall_repairs(str(environment.root), "refuse", check_mode=False).notes

    assert "has changed since run second" in note
    assert library.read_bytes() == b"from pip"
    assert environment.files()[Path("bin/activate")] == before[Path("bin/activate")]
    assert not (environment.root / ".gpufleet-repair").exists()


def test_what_pip_installs_after_a_kill_outlives_the_recovery(tmp_path):
    newer = venvs.cudnn_wheel("9.5.0.50")
    model = Environment(tmp_path)
    venvs.install_as_pip_does(model.root / venvs.SITE, newer)
    for step in itertools.count(1):
        environment = Environment(tmp_path / str(step))
        if not is_cut_short(environment.repair, step) or (environment.root / ".gpufleet-repair/run/done").exists():
            break
        venvs.install_as_pip_does(environment.root / venvs.SITE, newer)

        repair.recover(str(environment.root), check_mode=False)

        assert environment.files() == model.files(), step
        assert len(list(environment.root.glob(f"{venvs.SITE}/*.dist-info"))) == 1
    assert step > 10


def test_a_script_that_is_edited_after_a_kill_stays_and_the_packages_go_back(tmp_path):
    environment = Environment(tmp_path)
    script = doubles.write_tree(environment.root, {"bin/activate": "# the user's"}) / "bin/activate"
    before = environment.files()
    environment.repair()
    (environment.root / ".gpufleet-repair/run/done").unlink()
    script.write_text("# edited")

    (note,) = repair.recover(str(environment.root), check_mode=False).notes

    assert environment.files() == {**before, Path("bin/activate"): b"# edited"}
    (saved,) = environment.root.glob(".gpufleet-repair/set-aside/*")
    assert ((saved / "bin/activate").read_text(), str(saved) in note) == ("# the user's", True)


@pytest.mark.parametrize("linked", [f"{venvs.SITE}/nvidia", f"{venvs.SITE}/nvidia/cudnn/lib", "bin"])
@pytest.mark.parametrize("check_mode", [True, False])
def test_files_behind_a_link_to_another_environment_are_not_changed(tmp_path, linked, check_mode):
    one, other = Environment(tmp_path / "a"), Environment(tmp_path / "b")
    shutil.rmtree(one.root / linked)
    (one.root / linked).symlink_to(other.root / linked)
    one.item["wheels"][0]["requirement"] = "nvidia-cudnn-cu12==9.3.0.75"
    before = one.files(), other.files()

    with pytest.raises(GpuFleetError, match=f"through a link to {other.root}"):
        repair.repair([one.item], "run", "proceed", check_mode=check_mode)

    assert (one.files(), other.files()) == before


def test_a_repair_that_the_last_release_made_through_a_link_is_undone(tmp_path):
    environment = Environment(tmp_path)
    environment.repair()
    journal, linked = environment.root / ".gpufleet-repair/run/journal.json", environment.root / venvs.SITE / "nvidia"
    older = {key: value for key, value in json.loads(journal.read_text()).items() if key not in ("sha256", "projects")}
    journal.write_text(json.dumps(older))
    linked.symlink_to(shutil.move(str(linked), str(tmp_path / "other-disk")))

    assert uninstall_repairs(str(environment.root), "refuse", check_mode=False).notes == []

    library = f"{venvs.SITE}/nvidia/cudnn/lib/libcudnn.so.9"
    assert (environment.root / library).read_bytes() == Environment(tmp_path / "model").files()[Path(library)]


def test_a_stray_file_in_a_repairs_folder_hides_no_repair_and_is_kept(tmp_path):
    environment = Environment(tmp_path)
    before = environment.files()
    environment.repair()
    (environment.root / ".gpufleet-repair/run/README").write_text("mine")

    uninstall_repairs(str(environment.root), "refuse", check_mode=False)

    assert environment.files() == before
    assert (environment.root / ".gpufleet-repair/set-aside/README.1").read_text() == "mine"


def test_a_run_that_stalled_and_lost_the_lock_leaves_the_repair_of_the_one_that_took_over(tmp_path, monkeypatch):
    environment, scripts_with = Environment(tmp_path), repair.scripts_with
    before, folder = environment.files(), environment.root / ".gpufleet-repair"

    def stall(*arguments):
        monkeypatch.undo()
        (folder / ".holder").unlink()
        (folder / ".lock").unlink()
        environment.repair()
        return scripts_with(*arguments)

    monkeypatch.setattr(repair, "scripts_with", stall)
    with pytest.raises(GpuFleetError, match="Another run took"):
        environment.repair()

    assert environment.files() != before
    environment.undo()
    assert environment.files() == before


def test_an_environment_that_is_itself_reached_by_a_link_is_repaired(tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "home").symlink_to("disk")
    environment = Environment(tmp_path / "home")
    environment.repair()
    assert list(environment.root.glob(f"{venvs.SITE}/*9.3.0.75.dist-info"))


def test_a_repair_goes_by_the_content_of_its_files_and_not_by_their_times(tmp_path):
    copied, altered = Environment(tmp_path / "a"), Environment(tmp_path / "b")
    before = copied.files()
    for environment in (copied, altered):
        environment.repair()
    for path in copied.root.rglob("*"):
        os.utime(path, (1, 1))
    library = altered.root / venvs.SITE / "nvidia/cudnn/lib/libcudnn.so.9"
    status = library.stat()
    library.write_bytes(b"x" * status.st_size)
    os.utime(library, ns=(status.st_atime_ns, status.st_mtime_ns))

    copied.undo()
    assert copied.files() == before
    with pytest.raises(GpuFleetError, match="has changed since the repair"):
        altered.undo()


def test_the_last_repair_is_the_last_although_the_clock_was_set_back(tmp_path, monkeypatch):
    environment = Environment(tmp_path)
    environment.repair()
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    repair.repair([{**environment.item, "library_path": ["/c"]}], "again", "proceed", check_mode=False)

    assert [it.run for it in repairs_in(str(environment.root))] == ["run", "again"]


@pytest.mark.parametrize("runs", [("one", "two"), ("same", "same")], ids=["two fixes", "two hosts of one run"])
def test_of_two_repairs_at_once_one_is_made_also_where_flock_is_not_shared(tmp_path, monkeypatch, runs):
    def as_on_nfs(*_):
        raise OSError(37, "No locks available")

    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    environment = Environment(tmp_path)
    before, item = environment.files(), {**environment.item, "follows": ""}
    checked = repair._checked
    both_have_planned = multiprocessing.get_context("fork").Barrier(2)
    monkeypatch.setattr(repair, "_checked", lambda wheel: both_have_planned.wait(30) * "" + checked(wheel))

    def attempt(run):
        child = os.fork()
        if child == 0:
            try:
                os._exit(len(repair.repair([item], run, "proceed", check_mode=False).notes))
            finally:
                os._exit(2)
        return child

    assert sorted(os.waitpid(child, 0)[1] >> 8 for child in list(map(attempt, runs))) == [0, 1]
    (made,) = repairs_in(str(environment.root))
    repair.undo(str(environment.root), made.run, "proceed", is_rollback=True, check_mode=False)
    assert environment.files() == before


@pytest.mark.parametrize("folders", ["g+rwx", "g+rwxs"])
def test_a_team_keeps_its_group_although_the_owner_is_not_in_it(roots_for_a_team, folders):
    root = roots_for_a_team.root
    run("chown", "-R", "4712", root)
    run("chmod", "-R", "o=", root)
    run("find", root, "-type", "d", "-exec", "chmod", folders, "{}", "+")

    for work in (roots_for_a_team.repair, roots_for_a_team.undo):
        work()
        found = [path.stat() for path in root.glob("[bl]*/**/*")]
        assert {(it.st_uid, it.st_gid, it.st_mode & 0o060) for it in found} == {(4712, 4711, 0o060)}
        assert len({it.st_mode for it in found if stat.S_ISDIR(it.st_mode)}) == 1


def test_an_owner_without_root_is_refused_where_the_team_would_lose_its_access(roots_for_a_team):
    run("chown", "-R", "4712", roots_for_a_team.root)
    before = roots_for_a_team.files()

    with pytest.raises(GpuFleetError, match="that group would lose"):
        as_user(4712, roots_for_a_team.repair)

    assert roots_for_a_team.files() == before


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_activating_another_venv_ends_the_library_path_too(activate, tmp_path, shell):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "other"], check=True)
    switch = ". venv/bin/activate\n. other/bin/activate"

    assert activate(shell, switch) == "unset"
    assert activate(shell, f"export LD_LIBRARY_PATH=/z; {switch}; deactivate") == "/z"
    assert activate(shell, f"{switch}\n. venv/bin/activate\nhash -r; A=1\nunset A; test -z $A").endswith(":/a b")


class Project:
    """Its manager is a shell command, which runs in the project's folder."""

    UPGRADE = f"echo new > pyproject.toml; cd .venv/{venvs.SITE}; rm kernels.py; echo new > kernels.py"

    def __init__(self, folder):
        self.folder, self.prefix = folder, folder / ".venv"
        doubles.write_tree(self.prefix, venvs.venv(venvs.distribution("kernels", "1", {"kernels.py": "old"})))
        (folder / "pyproject.toml").write_text("old")

    def repair(self, script=UPGRADE):
        item = {"path": str(self.prefix), "site": f"{self.prefix}/{venvs.SITE}", "wheels": [], "remove": []}
        item.update(script=None, files=[f"{self.folder}/pyproject.toml"])
        item.update(commands=[{"words": ["sh", "-c", script], "env": {}, "shown": "sh"}])
        repair.repair([item], "run", "proceed", check_mode=False)


def undo_in(folder):
    repair.recover(f"{folder}/.venv", check_mode=False)
    repair.undo(f"{folder}/.venv", "run", "proceed", is_rollback=True, check_mode=False)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.mark.parametrize("times", [1, 2])
def test_ctrl_c_while_the_managers_work_is_listed_costs_no_file(project, monkeypatch, times):
    before, describe, left = contents(project.folder), swap.describe, [KeyboardInterrupt] * times

    def interrupted(path):
        if left:
            raise left.pop()
        return describe(path)

    monkeypatch.setattr(swap, "describe", interrupted)
    with pytest.raises(GpuFleetError, match="cut short"):
        project.repair()
    monkeypatch.undo()
    assert (contents(project.folder) == before) == (times == 1)
    undo_in(project.folder)
    assert contents(project.folder) == before


def test_a_record_that_the_manager_left_beside_its_own_is_no_later_install(project):
    before = contents(project.folder)
    project.repair(f"{project.UPGRADE}; mkdir kernels-2.dist-info; echo kernels.py,, > kernels-2.dist-info/RECORD")
    undo_in(project.folder)
    assert contents(project.folder) == before


@pytest.mark.parametrize("command", ["cp -a", "mv"])
def test_undo_in_a_copied_or_moved_project_restores_its_own_files(project, tmp_path, command):
    project.repair()
    run(*command.split(), project.folder, tmp_path / "other")
    original = contents(project.folder)
    undo_in(tmp_path / "other")
    assert ((tmp_path / "other/pyproject.toml").read_text(), contents(project.folder)) == ("old", original)


@pytest.mark.parametrize(("mode", "of_the_copy"), [(0o644, 0o600), (0o664, 0o660)])
def test_only_those_who_may_restore_a_projects_file_can_read_its_copy(project, monkeypatch, mode, of_the_copy):
    monkeypatch.setattr(tools.Tools, "as_owner", lambda _, work: work())  # root would refuse a team's project
    (project.folder / "pyproject.toml").chmod(mode)
    project.repair()
    (copy,) = project.prefix.glob(".gpufleet-repair/run/project/*")
    assert stat.S_IMODE(copy.stat().st_mode) == of_the_copy
    undo_in(project.folder)
    assert stat.S_IMODE((project.folder / "pyproject.toml").stat().st_mode) == mode


def test_a_long_error_of_the_manager_is_not_cut_inside_a_login(project):
    with pytest.raises(GpuFleetError, match="sh failed") as error:
        project.repair(f"echo https://me:hunter2@a.example/simple {'x' * 1172}; false")
    assert "hunter2" not in str(error.value)


def test_the_manager_ends_with_a_repair_that_is_killed(project, tmp_path):
    before, mark = contents(project.folder), tmp_path / "started"

    def work():
        os.setsid()
        project.repair(f"touch {mark}; sleep 1; {project.UPGRADE}")

    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    while not mark.exists():
        assert process.is_alive()
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    time.sleep(1.5)
    assert contents(project.folder) == before


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root")
@pytest.mark.parametrize("name", ["library/setup.py", "uv.toml", "project/.venv/lib/a.pth"])
def test_root_runs_no_manager_where_another_user_has_what_it_builds_or_reads(project, tmp_path, name):
    origin = json.dumps({"url": (tmp_path / "library").as_uri(), "dir_info": {"editable": True}})
    doubles.write_tree(project.prefix / venvs.SITE, {"kernels-1.dist-info/direct_url.json": origin})
    doubles.write_tree(tmp_path, {name: ""})
    os.chown(tmp_path / name, 1234, -1)
    with pytest.raises(GpuFleetError, match=f"other than root can change {tmp_path / name}"):
        project.repair()
