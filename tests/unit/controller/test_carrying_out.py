"""Where a fix is aimed, what the facts tell of a project, and how `gpufleet fix` judges its own work."""

import json
import os
import sys

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._discovery.distributions import Site
from ansible_collections.gpufleet.cuda.plugins.module_utils._discovery.environments import environments_in
from ansible_collections.gpufleet.cuda.plugins.module_utils._discovery.projects import project_of
from ansible_collections.gpufleet.cuda.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.cuda.plugins.module_utils._transfer.access import Access
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog.environment_index import index_for
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog.upstream import Upstream
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._findings.commands import PlaybookTarget, command_for
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._findings.fixes import (
    fix_as_data,
    fix_from_data,
    pip_install,
    pip_uninstall,
)
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._fixes.managers import through_manager
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._planning.repair_verdict import Examined, not_run_again
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._run_cache import RunCache
from lab import doubles, installer, venvs
from lab.doctor import User
from lab.doubles import Link, contents
from lab.projects import gpu_package, sh, with_fix
from lab.venvs import SITE, distribution

PYTHON = os.path.realpath(sys.executable)
NEEDS_HELPER = "import helper; helper.new"
PIP = f'#!/bin/sh\nexec {sys.executable} -m pip --python "$(dirname "$0")/python" "$@"\n'


@pytest.fixture
def user(tmp_path):
    return User(tmp_path / "home")


def environment(path, *packages, config=""):
    files = {**venvs.venv(*packages), "bin/python": Link(PYTHON), "bin/activate": "", "bin/pip": PIP, f"{SITE}/a": ""}
    doubles.write_tree(path, {**files, "pyvenv.cfg": config or f"home = {os.path.dirname(PYTHON)}\n"})
    (path / "bin/pip").chmod(0o755)
    return path


def helper(version, code=""):
    return distribution("helper", version, {"helper/__init__.py": code + "\n"})


def facts_of(user, venv, **variables):
    facts = user.host("doctor", "--quick", venv, **variables)["facts"]
    return facts["environments"][0], facts


def printed(fix, environment, facts):
    managed = through_manager(fix, environment, facts)
    assert fix_from_data(json.loads(json.dumps(fix_as_data(managed.fix)))) == managed.fix
    assert through_manager(managed.fix, environment, facts).fix == managed.fix
    return command_for(managed.fix, PlaybookTarget("gpu01")), " ".join(managed.notes)


def test_fix_carries_out_what_only_a_run_suggests(user):
    venv = environment(user.home / "venv", gpu_package("kernels", "1", NEEDS_HELPER, ["helper>=2"]), helper("1"))
    installer.publish(user.wheels, helper("2", "new = 1"))
    assert "nothing that gpufleet can fix" in user.run("fix", venv, "--quick", "--yes").stdout
    said = user.run("fix", venv, "--yes")
    assert (said.returncode, "Done." in said.stdout, "kernels 1  imports" in said.stdout) == (0, True, True)
    assert said.stdout.count("install helper==2") == 1


@pytest.mark.parametrize(
    ("code", "cause"),
    [("", "cured nothing: kernels 1 in {} still fails"), ("new = 1", "made things worse: other 1 in {} now fails")],
)
def test_a_fix_that_cures_nothing_or_breaks_another_package_is_rolled_back(user, code, cause):
    packages = [gpu_package("kernels", "1", NEEDS_HELPER, ["helper>=2"]), helper("1", "old = 1")]
    packages += [gpu_package("other", "1", "import helper; helper.old")] if code else []
    venv = environment(user.home / "venv", *packages)
    installer.publish(user.wheels, helper("2", code))
    before, said = contents(venv), user.run("fix", venv, "--yes")
    assert (said.returncode, "Done" in said.stdout, contents(venv)) == (1, False, before)
    assert cause.format(venv) in " ".join(said.stdout.split())


def test_a_fix_that_cures_one_of_two_faults_is_kept_and_is_not_called_done(user):
    broken = gpu_package("kernels", "1", NEEDS_HELPER, ["helper>=2"]), gpu_package("other", "1", "1 / 0")
    venv = environment(user.home / "venv", *broken, helper("1"))
    installer.publish(user.wheels, helper("2", "new = 1"))
    said = user.run("fix", venv, "--yes")
    assert (said.returncode, "Done" in said.stdout, "cured only a part" in said.stdout) == (1, False, True)
    assert (venv / SITE / "helper-2.dist-info").exists()


def test_an_environment_that_may_not_be_run_is_said_to_be_only_read(user):
    venv = environment(user.home / "venv", *venvs.shadowed_tensorflow())
    doubles.write_wheel(user.wheels, "nvidia-cudnn-cu12", "9.3.0.75", venvs.cudnn("9.3.0.75"))
    (venv / SITE / "a").chmod(0o666)
    user.home.chmod(0o700)
    host = user.host("fix", venv, "--yes")
    assert (host["outcome"], len(host["not_run"])) == ("changed", 2)
    assert f"{venv} was only read" in " ".join(host["notes"])


class TestOnPythonpath:
    @pytest.fixture(autouse=True)
    def _with_a_folder(self, user):
        def library(name, version):
            return distribution(f"nvidia-{name}-cu12", version, {f"nvidia/{name}/v{version}": ""})

        self.venv = environment(user.home / "venv", gpu_package("frame", "1"))
        old = {**gpu_package("audio", "1"), **library("nccl", "1"), **library("cufft", "1")}
        self.target = doubles.write_tree(user.home / "my packages", old)
        for files in (
            gpu_package("audio", "2", "import helper", ["frame", "helper"]),
            helper("1"),
            library("nccl", "2"),
        ):
            installer.publish(user.wheels, files)
        user.variables["PYTHONPATH"] += f":{self.target}"

    def fix(self, its):
        return pip_install(its, "audio>1", "frame==1", "nvidia-nccl-cu12==2", with_dependencies=True)

    def assert_fixed(self):
        def names(folder, pattern):
            return sorted(it.name.removesuffix(".dist-info") for it in folder.glob(pattern))

        assert names(self.target, "*.dist-info") == ["audio-2", "nvidia_cufft_cu12-1", "nvidia_nccl_cu12-2"]
        assert names(self.target, "nvidia/*/*") == ["v1", "v2"]
        assert names(self.venv / SITE, "*.dist-info") == ["frame-1", "helper-1"]

    def test_a_repair_changes_the_package_there_and_undo_restores_it(self, user):
        before = contents(self.venv, self.target)
        result = with_fix(self.venv, user.variables, self.fix, (self.target / "audio-1.dist-info").exists)
        assert result["error"] is None
        assert f"install audio==2 in {self.target}" in result["changes"]
        self.assert_fixed()
        user.run("undo", self.venv)
        assert contents(self.venv, self.target) == before
        assert sorted(os.listdir(self.target)) == sorted(
            {os.path.relpath(it, self.target).split("/")[0] for it in contents(self.target)}
        )

    def test_the_printed_commands_do_the_same(self, user):
        its, facts = facts_of(user, self.venv)
        sh(printed(self.fix(its), its, facts)[0], user.variables, "/")
        self.assert_fixed()
        sh(printed(pip_uninstall(its, "nvidia-cufft-cu12"), its, facts)[0], user.variables, "/")
        assert [it.name for it in self.target.glob("nvidia/*/*")] == ["v2"]


def test_a_package_of_the_parent_gets_the_parents_pip_and_a_repair_leaves_it(user):
    parent = environment(user.home / "base", gpu_package("audio", "1"))
    (parent / "pyvenv.cfg").unlink()
    config = f"home = {parent}/bin\ninclude-system-site-packages = true\n"
    venv = environment(user.home / "venv", gpu_package("frame", "1"), config=config)
    its, facts = facts_of(user, venv)
    command, _ = printed(pip_install(its, "audio==2", "frame==2"), its, facts)
    assert command == f"{venv}/bin/pip install --no-deps frame==2 && {parent}/bin/pip install --no-deps audio==2"
    result = with_fix(venv, user.variables, lambda it: pip_install(it, "audio==2"), lambda: True)
    assert (result["changes"], f"Run: {parent}/bin/pip" in " ".join(result["notes"])) == ([], True)


def test_with_a_requirements_file_the_doctor_prints_the_line_to_add(user):
    venv = environment(user.home / "venv", gpu_package("kernels", "1", NEEDS_HELPER, ["helper>=2"]), helper("1"))
    (user.home / "requirements.txt").write_text("kernels\n")
    installer.publish(user.wheels, helper("2", "new = 1"))
    said = " ".join(user.run("doctor", venv).stdout.split())
    assert f"put this in {user.home}/requirements.txt, in place of any line for the same package: helper==2" in said


UV_VENV = "home = /usr/bin\nuv = 1\n"
SECRETS = """\
[project]
name = "train"  # hunter2
[[tool.uv.index]]
url = "https://me:hunter2@a.example/simple"
[[tool.uv.index]]
url = "https://b.example/hunter2hunter2hunter2/simple"
[[tool.uv.index]]
url = "file:///root/wheels"
[[tool.uv.index]]
url = "https://c.example/simple"
[tool.pytest.ini_options]
env = ["TOKEN=hunter2"]
"""


def test_a_projects_secrets_stay_on_the_host_and_its_paths_mean_nothing_on_the_controller(user, tmp_path):
    venv = environment(user.home / ".venv", gpu_package("frame", "1"), config=UV_VENV)
    doubles.write_tree(user.home, {"pyproject.toml": SECRETS, "uv.lock": ""})
    its, facts = facts_of(user, venv)
    assert "hunter2" not in json.dumps(facts)
    upstream = Upstream(Access(), RunCache(tmp_path / "run"), str(tmp_path), print)
    remote, local = (index_for(its, facts, upstream, is_local=it).settings.extra_indexes for it in (False, True))
    assert [it for it in remote if "example" in it or "/root/" in it] == ["https://c.example/simple"]
    assert {"https://me:hunter2@a.example/simple", "file:///root/wheels"} <= set(local)


POETRYS = '[[tool.poetry.source]]\nname = "own"\nurl = "https://a.example/simple"\npriority = "{}"\n'
UVS = '[[tool.uv.index]]\nname = "own"\nurl = "https://me:hunter2@a.example/simple"\nexplicit = {}\n'


@pytest.mark.parametrize(
    ("manager", "manifest", "barred"),
    [
        (
            "poetry",
            POETRYS.format("explicit") + '[tool.poetry.group.a.dependencies]\nOurs = {source = "own"}\n',
            "ours",
        ),
        ("poetry", POETRYS.format("supplemental"), "ours public"),
        ("poetry", '[[tool.poetry.source]]\nname = "PyPI"\n', ""),
        ("pixi", '[feature.a.pypi-dependencies]\nours = {index = "https://a.example/simple"}\n', "ours"),
        ("pixi", '[pypi-options]\nextra-index-urls = ["https://a.example/simple"]\n', "ours public"),
        ("uv", UVS.format("true") + '[tool.uv.sources]\nours = {index = "own"}\n', "ours"),
        ("uv", UVS.format("false"), "ours public"),
    ],
)
def test_a_package_of_a_projects_own_index_is_not_looked_up_on_another(user, monkeypatch, manager, manifest, barred):
    venv = environment(user.home / ".venv", gpu_package("frame", "1"), config=UV_VENV)
    doubles.write_tree(user.home, {"pyproject.toml": manifest, "uv.lock": ""})
    its, facts = facts_of(user, venv)
    its["project"]["manager"] = manager
    for name in ("PIP_CONFIG_FILE", "PIP_NO_INDEX", "PIP_FIND_LINKS"):
        monkeypatch.setenv(name, user.variables[name])
    upstream = Upstream(Access(), RunCache(user.home / "run"), str(user.home), print)
    index = index_for(its, facts, upstream, is_local=False)
    for name in ("ours", "public", "nvidia-cudnn-cu12"):
        installer.publish(user.wheels, distribution(name, "2", {"a.py": "\n"}))
    for name in ("ours", "public", "nvidia-cudnn-cu12"):
        if name in barred.split():
            with pytest.raises(GpuFleetError, match=f"only the project's own tool can ask its index for {name}"):
                index.versions(name)
        else:
            assert index.versions(name) == ["2"]


@pytest.mark.parametrize(
    "tables",
    [
        '[tool.uv]\nsources = { frame = { index = "old" } }\n',
        '[tool.uv]\nsources.frame = { index = "old" }\n',
        '[tool.uv.sources.frame]\nindex = "old"\n',
        '[tool.uv.sources]\nframe.index = "old"\n',
        '[tool.uv]\nindex = [{ name = "old", url = "https://a.example/old" }]\n',
    ],
)
def test_no_edit_is_offered_that_would_damage_a_projects_file(user, tables):
    venv = environment(user.home / ".venv", gpu_package("frame", "1"), config=UV_VENV)
    manifest = f'[project]\nname = "a"\ndependencies = ["frame"]\n{tables}'
    doubles.write_tree(user.home, {"pyproject.toml": manifest, "uv.lock": ""})
    its, facts = facts_of(user, venv)
    command, notes = printed(pip_install(its, "frame==2", index="https://a.example/new"), its, facts)
    assert (command.startswith("uv pip install"), "in a form that gpufleet cannot edit" in notes) == (True, True)


def test_a_uv_projects_last_day_holds_with_pips_index(user, tmp_path):
    venv = environment(user.home / ".venv", gpu_package("frame", "1"), config=UV_VENV)
    manifest = '[project]\nname = "a"\n[tool.uv]\nexclude-newer = "2025-01-31"\n'
    doubles.write_tree(user.home, {"pyproject.toml": manifest, "uv.lock": ""})
    upstream = Upstream(Access(), RunCache(tmp_path / "run"), str(tmp_path), print)
    days = [index_for(*facts_of(user, venv), upstream, is_local=it).settings.last_day for it in (False, True)]
    assert days == ["2025-01-31"] * 2


def test_a_project_that_cannot_be_read_keeps_pips_fix_and_says_so(user):
    venv = environment(user.home / ".venv", gpu_package("frame", "1"), config=UV_VENV)
    doubles.write_tree(user.home, {"pyproject.toml": "[project]\nname = train\n", "uv.lock": ""})
    its, facts = facts_of(user, venv)
    command, notes = printed(pip_install(its, "frame==2"), its, facts)
    assert (command, "cannot be read" in notes) == (
        f"uv pip install --python {venv}/bin/python --no-deps frame==2",
        True,
    )


@pytest.mark.parametrize(
    ("name", "config", "locks", "manager"),
    [
        (".venv", UV_VENV, ["uv", "poetry"], "uv"),
        (".venv", "home = /usr/bin\n", ["uv", "poetry"], "poetry"),
        (".venv", UV_VENV, [], None),
        ("env", UV_VENV + "prompt = my-model\n", ["uv"], "uv"),
        ("env", UV_VENV + "prompt = experiment\n", ["uv"], None),
        ("env", UV_VENV, ["uv"], None),
    ],
)
def test_which_project_manages_an_environment(tmp_path, name, config, locks, manager):
    (its,) = environments_in(str(environment(tmp_path / name, config=config)))
    doubles.write_tree(
        tmp_path, {"pyproject.toml": '[project]\nname = "My_Model"\n', **{f"{it}.lock": "" for it in locks}}
    )
    project = project_of(its, list(map(Site, its.own_sites)), {})
    assert (project and project["manager"]) == manager


def test_a_step_that_failed_before_and_is_skipped_afterwards_is_named():
    def state(status, detail):
        steps = [("import torch 2", False, "passed", ""), ("compute torch 2", True, status, detail)]
        keys = ("name", "needs_gpu", "status", "detail")
        return Examined(checks=[{**dict(zip(keys, it, strict=True)), "package": "torch"} for it in steps])

    failed, skipped = state("failed", "no kernel image"), state("skipped", "the GPU is busy")
    assert not_run_again(failed, skipped) == ["compute torch 2 was not run: the GPU is busy"]
    assert not_run_again(skipped, skipped) == []


def test_removing_the_last_package_leaves_an_environment(user):
    venv = environment(user.home / "venv", gpu_package("kernels", "1"))
    (venv / SITE / "a").unlink()
    result = with_fix(venv, user.variables, lambda it: pip_uninstall(it, "kernels"), (venv / SITE / "kernels").exists)
    assert (result["error"], os.listdir(venv / SITE)) == (None, [])
