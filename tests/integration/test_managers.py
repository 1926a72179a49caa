"""Fixes under real uv, Poetry, pixi and micromamba. Each must outlive the next sync, and `undo` must restore all."""

import functools
import http.server
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog.index_settings import parse_toml
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._findings.fixes import (
    CondaInstall,
    pip_install,
    pip_uninstall,
)
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._fixes.projects.manifests import Manifest
from lab import doubles, projects
from lab.cache import Unavailable, run, tool
from lab.doctor import User
from lab.doubles import contents
from lab.playbooks import LOCAL, Controller
from lab.projects import gpu_package, publish, publish_for_conda
from lab.venvs import SITE, distribution

CUDNN = "nvidia-cudnn-cu12"
HEAD = '[project]\nname = "train"\nversion = "1"\nrequires-python = ">=3.10"\n'


def cudnn(version):
    return distribution(CUDNN, version, {"nvidia/cudnn/version": version})


class Lab:
    """A user with a project, and an index on loopback."""

    def __init__(self, home, url):
        self.user, self.url, self.folder = User(home), url, home / "my project"
        self.user.variables.update(projects.variables_with_tools(home))
        self.prefix, self.sync = self.folder / ".venv", ""

    def sh(self, command):
        return projects.sh(command, self.user.variables, self.folder)

    def start(self, files, sync):
        doubles.write_tree(self.folder, files)
        self.sync = sync
        self.sh(sync)

    def under_uv(self, text, sync="uv sync", **more):
        index = f'\n[[tool.uv.index]]\nurl = "{self.url}/simple"\ndefault = true\n'
        self.start({"pyproject.toml": text + index, **more}, sync)

    def under_poetry(self, text):
        source = f'\n[[tool.poetry.source]]\nname = "own"\nurl = "{self.url}/simple"\n'
        self.start({"pyproject.toml": text + source}, f"poetry env use {os.path.realpath(sys.executable)}")
        self.start({}, "poetry sync --no-root")
        self.prefix = Path(self.sh("poetry env info --path"))

    def under_pixi(self, text, file="pixi.toml", name="default"):
        top, channel = "tool.pixi." * (file != "pixi.toml"), self.user.home / "channel"
        # Without a map of its own, pixi would fetch one from its makers' server.
        text += f"""
[{top}workspace]
name = "train"
channels = ["{channel.as_uri()}", "conda-forge"]
platforms = ["linux-64"]
conda-pypi-map = {{ conda-forge = "map.json", "{channel.as_uri()}" = "map.json" }}

[{top}pypi-options]
index-url = "{self.url}/simple"
"""
        self.start({file: text, "map.json": "{}"}, f"pixi install --environment {name}")
        self.prefix = self.folder / ".pixi/envs" / name

    def manifest(self):
        return parse_toml((self.folder / "pyproject.toml").read_text(), "pyproject.toml")

    def versions(self):
        names = (it.stem.split("-") for it in self.prefix.glob("lib/python3.??/site-packages/*.dist-info"))
        return {name.replace("_", "-"): version for name, version in names}

    def repair(self, fix_for, wanted, **options):
        def is_broken():
            return any(self.versions().get(name) != version for name, version in wanted.items())

        return projects.with_fix(self.prefix, self.user.variables, fix_for, is_broken, **options)

    def holds(self, fix_for, wanted):
        """Carries the fix out, syncs, and undoes it. Then does the same by the printed commands."""
        before = contents(self.folder, self.prefix)
        planned = self.repair(fix_for, wanted, check_mode=True)
        assert (planned["error"], contents(self.folder, self.prefix)) == (None, before)
        result = self.repair(fix_for, wanted)
        assert (result["error"], result["changes"]) == (None, planned["changes"]), planned["changes"]
        self.sh(self.sync)
        assert {name: self.versions().get(name) for name in wanted} == wanted
        said = self.user.run("undo", self.prefix)
        assert "is undone" in said.stdout, said.stdout
        assert contents(self.folder, self.prefix) == before
        if all(change.startswith("run ") for change in planned["changes"]):
            self.sh(f"cd / && {' && '.join(it.removeprefix('run ') for it in planned['changes'])}")
            self.sh(self.sync)
            assert {name: self.versions().get(name) for name in wanted} == wanted
        return result


class _Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        """The tests' output stays readable."""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    publish(folder / "simple", cudnn("9.1.0.70"), cudnn("9.3.0.75"), gpu_package("plain", "1"))
    publish(folder / "simple", gpu_package("frame", "1", requires=[f"{CUDNN}==9.1.0.70"]))
    publish(folder / "simple", gpu_package("kernels", "1"), gpu_package("kernels", "2", requires=["plain"]))
    publish(folder / "simple", gpu_package("kernels", "3", "raise ImportError('no kernels')"))
    publish(folder / "cu126", gpu_package("kernels", "1+cu126"), gpu_package("frame", "0"))
    publish(folder / "own", gpu_package("kernels", "1", "#own"), gpu_package("kernels", "2", "#own"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def lab(tmp_path, url):
    channel = tmp_path / "home/channel"
    for version in "12":
        files = {f"{SITE}/{name}": it for name, it in gpu_package("vision", version).items()}
        files |= {f"{SITE}/vision-{version}.dist-info/INSTALLER": "conda", f"lib/libvision.so.{version}": version}
        publish_for_conda(channel, "vision", version, files, {"lib/libvision.so": f"libvision.so.{version}"})
    return Lab(tmp_path / "home", url)


def upgrade(environment):
    return pip_install(environment, "kernels==2", with_dependencies=True)


def over_the_pin(environment):
    return pip_install(environment, f"{CUDNN}==9.3.0.75")


def from_its_index(url):
    return lambda environment: pip_install(
        environment, "kernels==1+cu126", index=f"{url}/cu126", with_dependencies=True
    )


UPGRADED, OVERRIDDEN = {"kernels": "2", "plain": "1"}, {CUDNN: "9.3.0.75", "frame": "1"}
BOTH = 'dependencies = ["frame", "kernels==1"]  # a comment\n'


@pytest.mark.parametrize(
    ("text", "sync"),
    [
        (BOTH, "uv sync"),
        (BOTH.replace("\n", "\r\n"), "uv sync"),
        ("dependencies = [\"kernels==1; sys_platform == 'linux'\"]\n", "uv sync"),
        ('[dependency-groups]\ngpu = ["Kernels<2"]\n', "uv sync --group gpu"),
        ('[project.optional-dependencies]\ngpu = ["kernels==1"]\nall = ["kernels<2"]\n', "uv sync --extra gpu"),
    ],
)
def test_uv_changes_a_package_wherever_it_is_declared(lab, text, sync):
    lab.under_uv(HEAD + text, sync)
    lab.holds(upgrade, UPGRADED)


@pytest.mark.parametrize(
    "table",
    [
        "",
        "[tool.uv]\npackage = false\n",
        '[tool.uv]\noverride-dependencies = [\n  "plain==1",\n]\n',
        f"[tool.uv]\noverride-dependencies = ['{CUDNN}==9.1.*']\n",
    ],
)
def test_uv_overrides_another_packages_pin(lab, table):
    lab.under_uv(HEAD + BOTH + table)
    lab.holds(over_the_pin, OVERRIDDEN)


def test_uv_overrides_nvidias_wheels_only_for_linux(lab):
    lab.under_uv(HEAD + BOTH)
    assert lab.repair(over_the_pin, OVERRIDDEN)["error"] is None
    assert lab.manifest()["tool"]["uv"]["override-dependencies"] == [f"{CUDNN}==9.3.0.75; sys_platform == 'linux'"]


def test_an_edit_of_a_list_leaves_the_same_line_in_a_later_table(tmp_path):
    text = '[tool.uv]\noverride-dependencies = [\n  "b",\n  "a<2",\n]\n[dependency-groups]\ndev = ["a<2"]\n'
    (tmp_path / "file").write_text(text)
    run(*Manifest(str(tmp_path / "file"), text).set_in_list("tool.uv", "override-dependencies", "a==3"))
    assert (tmp_path / "file").read_text() == text.replace("a<2", "a==3", 1)


BY_PLATFORM = """dependencies = ["kernels==1; sys_platform == 'linux'", "kernels==3; sys_platform == 'darwin'"]\n"""


@pytest.mark.parametrize(
    ("fix", "version", "for_linux"),
    [(upgrade, "2", ["kernels==2"]), (lambda it: pip_uninstall(it, "kernels"), None, [])],
)
def test_uv_leaves_what_other_platforms_require(lab, fix, version, for_linux):
    lab.under_uv(HEAD + BY_PLATFORM)
    assert lab.repair(fix, {"kernels": version})["error"] is None
    lines = sorted(it.partition(";")[0].strip() for it in lab.manifest()["project"]["dependencies"])
    assert lines == [*for_linux, "kernels==3"]


@pytest.mark.parametrize("differs_in", ["packages", "build"])
def test_uv_syncs_the_one_of_two_conflicting_extras_that_is_installed(lab, differs_in):
    text = '[tool.uv]\nconflicts = [[{ extra = "cpu" }, { extra = "gpu" }]]\n[project.optional-dependencies]\n'
    text += f'cpu = {["kernels", "frame"] if differs_in == "packages" else ["kernels"]}\ngpu = ["kernels"]\n'
    if differs_in == "build":
        text += '[tool.uv.sources]\nkernels = [{ index = "cu126", extra = "gpu" }]\n'
        text += f'[[tool.uv.index]]\nname = "cu126"\nurl = "{lab.url}/cu126"\nexplicit = true\n'
    lab.under_uv(HEAD + text, "uv sync --extra gpu")
    planned = lab.repair(upgrade, UPGRADED, check_mode=True)
    assert planned["changes"][-1].endswith("--inexact --extra=gpu")


@pytest.mark.parametrize("manager", ["uv", "poetry", "pixi"])
def test_a_package_with_an_index_of_its_own_is_never_taken_from_another(lab, manager):
    own = f"{lab.url}/own"
    if manager == "uv":
        index = f'[[tool.uv.index]]\nname = "team"\nurl = "{own}"\nexplicit = true\n'
        lab.under_uv(HEAD + BOTH + '[tool.uv.sources]\nkernels = { index = "team" }\n' + index)
    elif manager == "poetry":
        lab.user.variables.update(POETRY_VIRTUALENVS_IN_PROJECT="true", PIP_NO_INDEX="0")
        source = f'[[tool.poetry.source]]\nname = "team"\nurl = "{own}"\npriority = "explicit"\n'
        lab.under_poetry(HEAD + BOTH + '[tool.poetry.dependencies]\nkernels = { source = "team" }\n' + source)
    else:
        entry = f'Kernels = {{ version = "==1", index = "{own}" }}\n'
        lab.under_pixi('[dependencies]\npython = "3.11.*"\n[pypi-dependencies]\n' + entry)
    code = lab.prefix / SITE / "kernels/__init__.py"
    code.unlink()
    again = functools.partial(projects.with_fix, lab.prefix, lab.user.variables)
    result = again(lambda it: pip_install(it, "kernels==1", reinstall=True), lambda: not code.exists())
    assert (result["error"], code.read_text().split()) == (None, ["version", "=", "'1'", "#own"])
    assert lab.repair(upgrade, {"kernels": "2"})["error"] is None
    assert code.read_text().split() == ["version", "=", "'2'", "#own"]


@pytest.mark.parametrize("manager", ["poetry", "pixi"])
def test_a_damaged_package_comes_from_the_index_that_the_whole_project_uses(lab, manager):
    """pip's own settings lead to no package here."""
    if manager == "poetry":
        lab.user.variables.update(
            POETRY_VIRTUALENVS_IN_PROJECT="true", PIP_NO_INDEX="0", PIP_INDEX_URL=f"{lab.url}/none"
        )
        lab.under_poetry(HEAD + BOTH)
    else:
        lab.under_pixi('[dependencies]\npython = "3.11.*"\n[pypi-dependencies]\nkernels = "==1"\n')
    code = lab.prefix / SITE / "kernels/__init__.py"
    code.unlink()
    again = functools.partial(projects.with_fix, lab.prefix, lab.user.variables)
    result = again(lambda it: pip_install(it, "kernels==1", reinstall=True), lambda: not code.exists())
    assert (result["error"], code.exists()) == (None, True)


def test_uv_takes_only_the_named_package_from_another_index(lab):
    lab.under_uv(HEAD + BOTH)
    lab.holds(from_its_index(lab.url), {"kernels": "1+cu126", "frame": "1"})
    lab.sh("uv sync --upgrade")
    assert lab.versions()["frame"] == "1"


def test_uv_keeps_out_a_package_that_another_requires(lab):
    lab.under_uv(HEAD + BOTH)
    lab.holds(lambda it: pip_uninstall(it, CUDNN, "kernels"), {CUDNN: None, "kernels": None, "frame": "1"})


def test_a_member_of_a_uv_workspace_with_its_environment_elsewhere(lab):
    lab.prefix = lab.user.home / "elsewhere"
    lab.user.variables.update(UV_PROJECT_ENVIRONMENT=str(lab.prefix), PWD=f"{lab.folder}/parts/model")
    member = {"parts/model/pyproject.toml": HEAD.replace("train", "model") + BOTH}
    member["parts/old/pyproject.toml"] = HEAD.replace("train", "old") + BOTH
    text = '[tool.uv.workspace]\nmembers = ["parts/*"]\nexclude = ["parts/old"]\n'
    lab.under_uv(text, "uv sync --all-packages", **member)
    lab.holds(upgrade, UPGRADED)


@pytest.mark.parametrize(
    "text",
    [
        HEAD + BOTH,
        '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.10"\n'
        '[tool.poetry.group.gpu.dependencies]\nkernels = "1"\n',
    ],
)
def test_poetry_with_its_environment_in_its_cache(lab, text):
    lab.user.variables["PWD"] = str(lab.folder)
    lab.under_poetry(text)
    assert lab.user.home / ".cache" in lab.prefix.parents
    lab.holds(upgrade, UPGRADED)


def test_poetry_takes_another_index_and_says_that_it_has_no_overrides(lab):
    lab.user.variables["POETRY_VIRTUALENVS_IN_PROJECT"] = "true"
    lab.under_poetry(HEAD + BOTH)
    lab.holds(from_its_index(lab.url), {"kernels": "1+cu126", "frame": "1"})
    publish(lab.user.home, cudnn("9.3.0.75"))
    lab.user.variables["PIP_FIND_LINKS"] = str(lab.user.home / CUDNN)
    result = lab.repair(over_the_pin, OVERRIDDEN)
    assert (result["error"], lab.versions()[CUDNN]) == (None, "9.3.0.75")
    assert "Poetry cannot override what frame 1 requires" in " ".join(result["notes"])
    lab.sh(lab.sync)
    assert lab.versions()[CUDNN] == "9.1.0.70"


POETRYS = '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.10"\n'


def test_poetry_keeps_the_rest_of_an_entry(lab):
    lab.user.variables["POETRY_VIRTUALENVS_IN_PROJECT"] = "true"
    entry = 'kernels = { version = "1", optional = true, platform = "linux", python = ">=3.11" }\n'
    lab.under_poetry(POETRYS + entry + '[tool.poetry.extras]\ngpu = ["kernels"]\n')
    lab.sh("poetry sync --extras gpu")
    before = lab.manifest()["tool"]["poetry"]["dependencies"]["kernels"]
    assert (lab.repair(upgrade, UPGRADED)["error"], lab.versions()["kernels"]) == (None, "2")
    assert lab.manifest()["tool"]["poetry"]["dependencies"]["kernels"] == {**before, "version": "2"}


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (HEAD + '[project.optional-dependencies]\ngpu = ["kernels==1"]\nmore = ["frame"]\n', "--all-extras"),
        (
            POETRYS + 'frame = "1"\n[tool.poetry.group.gpu]\noptional = true\n'
            '[tool.poetry.group.gpu.dependencies]\nkernels = "1"\n',
            "--with gpu",
        ),
    ],
)
def test_poetry_installs_what_is_optional_and_keeps_the_other_extras(lab, text, option):
    lab.user.variables["POETRY_VIRTUALENVS_IN_PROJECT"] = "true"
    lab.under_poetry(text)
    lab.sh(f"poetry sync --no-root {option}")
    assert lab.repair(upgrade, UPGRADED)["error"] is None
    assert (lab.versions()["kernels"], lab.versions()["frame"]) == ("2", "1")


@pytest.mark.parametrize(
    "text",
    [
        HEAD + BY_PLATFORM,
        POETRYS + 'kernels = [{ version = "1", platform = "linux" }, { version = "3", platform = "darwin" }]\n',
    ],
)
def test_poetry_does_not_overwrite_what_other_platforms_require(lab, text):
    lab.user.variables.update(POETRY_VIRTUALENVS_IN_PROJECT="true", PIP_NO_INDEX="0", PIP_INDEX_URL=f"{lab.url}/none")
    lab.under_poetry(text)
    before, result = lab.manifest(), lab.repair(upgrade, UPGRADED)
    assert (result["error"], result["changes"]) == (None, [])
    assert "only the project's own tool can ask its index for plain" in " ".join(result["notes"])
    assert f"--index-url {lab.url}/simple" in " ".join(result["notes"])
    result = lab.repair(lambda it: pip_install(it, "kernels==2"), {"kernels": "2"})
    assert (result["error"], lab.versions()["kernels"], lab.manifest()) == (None, "2", before)
    assert "require kernels==2 for this machine" in " ".join(result["notes"])


def test_pixi_keeps_a_packages_channel_and_marker(lab):
    channel = (lab.user.home / "channel").as_uri()
    text = f'[tool.pixi.dependencies]\npython = "3.11.*"\nvision = {{ version = "1", channel = "{channel}" }}\n'
    lab.under_pixi(HEAD + BY_PLATFORM + text, "pyproject.toml")
    result = lab.repair(lambda it: (*upgrade(it), CondaInstall(it["path"], ("vision=2",))), UPGRADED)
    assert result["error"] is None
    assert lab.manifest()["tool"]["pixi"]["dependencies"]["vision"]["channel"].rstrip("/") == channel
    assert sorted(it.replace(" ", "") for it in lab.manifest()["project"]["dependencies"]) == [
        "kernels==2;sys_platform=='linux'",
        "kernels==3;sys_platform=='darwin'",
    ]


def test_pixi_changes_pypis_and_condas_packages_of_a_named_environment(lab):
    text = (
        '[dependencies]\npython = "3.11.*"\n[environments]\ngpu = ["cuda"]\n[feature.cuda.dependencies]\nvision = "1"\n'
    )
    lab.under_pixi(text + '[feature.cuda.pypi-dependencies]\nkernels = "==1"\nframe = "*"\n', name="gpu")

    def fix(environment):
        return (*upgrade(environment), *over_the_pin(environment), CondaInstall(environment["path"], ("vision=2",)))

    lab.holds(fix, {**UPGRADED, **OVERRIDDEN, "vision": "2"})


def test_pixi_in_pyproject_with_another_index(lab):
    lab.under_pixi(HEAD + BOTH + '[tool.pixi.dependencies]\npython = "3.11.*"\n', "pyproject.toml")
    lab.holds(from_its_index(lab.url), {"kernels": "1+cu126", "frame": "1"})


def test_pixi_moves_its_only_package_from_pypi_to_another_index(lab):
    lab.under_pixi('[dependencies]\npython = "3.11.*"\n[pypi-dependencies]\nkernels = "==1"\n')
    lab.holds(from_its_index(lab.url), {"kernels": "1+cu126"})


def test_a_sync_that_takes_away_another_gpu_package_is_rolled_back(lab):
    lab.under_pixi('[dependencies]\npython = "3.11.*"\n[pypi-dependencies]\nkernels = "==1"\nframe = "*"\n')
    lab.sh("sed -i /^frame/d pixi.toml")
    before = lab.versions()
    assert f"frame 1 in {lab.prefix} is gone" in lab.repair(upgrade, UPGRADED)["error"]
    assert lab.versions() == before


def test_condas_package_takes_the_place_of_pips(lab):
    channel, lab.prefix, lab.sync = (lab.user.home / "channel").as_uri(), lab.user.home / "conda", "true"
    publish_for_conda(lab.user.home / "channel", "base", "1", {f"{SITE}/base.txt": "1"})
    lab.start({"keep": "", "../.condarc": f"channels: [{channel}]\n"}, f"micromamba create -y -p {lab.prefix} base")
    lab.sync = "true"
    doubles.write_tree(lab.prefix / SITE, gpu_package("vision", "1"))

    def fix(environment):
        return (
            *pip_uninstall(environment, "vision"),
            CondaInstall(environment["path"], ("vision=2",), (), "micromamba"),
        )

    result = lab.holds(fix, {"vision": "2"})
    assert result["changes"] == [
        f"remove vision from {lab.prefix}",
        f"run micromamba install --prefix {lab.prefix} vision=2",
    ]


@pytest.mark.parametrize(
    ("requirement", "cause"),
    [("kernels==3", "kernels 3 in {} now fails"), ("kernels==4", "uv failed in"), ("plain==1", "cured nothing")],
)
def test_a_fix_that_fails_breaks_or_cures_nothing_leaves_no_trace(lab, requirement, cause):
    lab.under_uv(HEAD + BOTH)
    before = contents(lab.folder)
    wanted = {"kernels": requirement[-1] if "kernels" in requirement else "2"}
    result = lab.repair(lambda it: pip_install(it, requirement, with_dependencies=True), wanted)
    assert cause.format(lab.prefix) in result["error"]
    assert contents(lab.folder) == before
    assert not (lab.prefix / ".gpufleet-repair").exists()


def test_undo_does_not_lose_a_later_edit_of_the_project(lab):
    lab.under_uv(HEAD + BOTH)
    lab.repair(upgrade, UPGRADED)
    lab.sh("echo '# mine' >> pyproject.toml")
    edited = contents(lab.folder)
    assert "pyproject.toml has changed since the repair" in " ".join(lab.user.run("undo", lab.prefix).stdout.split())
    assert contents(lab.folder) == edited


def damaged(lab):
    """A fault that only a run shows, and whose fix is to install the package again."""
    lab.under_uv(HEAD + BOTH)
    (lab.prefix / SITE / "kernels/__init__.py").unlink()
    (lab.prefix / SITE / "kernels/__init__.py").write_text("version = (")


def test_fix_cures_what_only_a_run_shows_with_the_projects_own_index(lab):
    damaged(lab)
    assert "gpufleet fix" in lab.user.run("doctor", lab.folder).stdout
    said = lab.user.run("fix", lab.folder, "--yes")
    assert (said.returncode, "Done." in said.stdout) == (0, True), said.stdout
    assert lab.sh("uv run python -c 'import kernels; print(kernels.version)'") == "1"


@pytest.mark.parametrize("is_edited_since", [False, True])
def test_a_killed_fix_is_rolled_back_unless_someone_has_worked_there_since(lab, is_edited_since):
    damaged(lab)
    before, mark = contents(lab.folder), lab.user.home / "started"
    script = f"#!/bin/sh\nrm -r '{lab.prefix}/{SITE}/frame'; echo '# half' >> pyproject.toml; touch {mark}; sleep 1\n"
    doubles.write_tree(lab.user.home, {"slow/uv": script})
    (lab.user.home / "slow/uv").chmod(0o755)
    variables = {**lab.user.variables, "PATH": f"{lab.user.home}/slow:/usr/bin:/bin"}
    with subprocess.Popen([*lab.user.program, "fix", lab.folder, "-y"], env=variables, start_new_session=True) as fix:
        while not mark.exists():
            assert fix.poll() is None
            time.sleep(0.05)
        os.killpg(fix.pid, signal.SIGKILL)
    assert "change-unfinished" in lab.user.run("doctor", "--quick", lab.folder).stdout
    if is_edited_since:
        time.sleep(4)
        lab.sh("echo '# mine' >> pyproject.toml")
        before = contents(lab.folder)
    host = lab.user.host("undo", lab.folder)
    assert contents(lab.folder) == before
    assert ("stay as they are" in " ".join(host["notes"])) == is_edited_since


@pytest.fixture
def shared_lab(url):
    """In a place that other users can reach, with a Python and a uv that they can run."""
    if os.geteuid() or not os.path.exists("/usr/bin/python3.11"):
        raise Unavailable("it takes root, and Python 3.11 in /usr/bin")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        lab = Lab(Path(folder), url)
        (lab.user.home / "bin").mkdir()
        shutil.copy(tool("uv"), lab.user.home / "bin")
        lab.user.variables.update(UV_PYTHON="/usr/bin/python3.11", UV_LINK_MODE="copy")
        damaged(lab)
        yield lab


def repair_as_root(lab, folder):
    variables = {"gpu_discover": False, "gpu_system_wide": False, "gpu_environments": [str(lab.prefix)]}
    controller = Controller(folder, {"gpu01": {**LOCAL, "ansible_become": False}}, **variables)
    controller.environment.update(PATH=f"{lab.user.home}/bin:/usr/bin:/bin", XDG_STATE_HOME=str(folder))
    return controller


def test_repair_yml_runs_the_tool_as_the_owner_and_rollback_yml_restores_it(shared_lab, tmp_path):
    lab, owner = shared_lab, pwd.getpwnam("nobody")
    (lab.folder / "uv.toml").write_text('cache-dir = ".cache"\n' + f'index-url = "{lab.url}/simple"\n')
    lab.sh("chown -R nobody: .")
    before, controller = contents(lab.prefix), repair_as_root(lab, tmp_path)
    played = controller.play("playbooks/repair.yml").ok()
    assert (played.findings(), played.checks("failed")) == ([], [])
    assert {it.lstat().st_uid for it in lab.folder.rglob("*")} == {owner.pw_uid}
    controller.play("playbooks/rollback.yml").ok()
    assert contents(lab.prefix) == before


def test_root_does_not_run_a_project_that_another_user_can_change(shared_lab):
    lab = shared_lab
    lab.sh("touch setup.py && chmod o+w setup.py")
    before = contents(lab.folder)
    said = lab.user.run("fix", lab.folder, "--yes")
    assert f"Users other than root can change {lab.folder}/setup.py" in " ".join(said.stdout.split())
    assert contents(lab.folder) == before
