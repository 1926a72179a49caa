"""Breaks real environments at random, and scores `gpufleet doctor` against oracle.py. `make breakage`

Where the doctor offers fixes for a broken state, they are pasted into a shell, and the oracle is asked again.

A state is one change of one healthy environment. The seed decides the environment, the kind of change, and what it
hits. Many changes do no harm, and only the oracle says which.
"""

import argparse
import csv
import hashlib
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._findings.fixes import fix_from_data, needs_root
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._fixes.choose import fixes_in_order

from . import oracle
from .cache import CACHE, CHECKOUT, cached, run, tool
from .environments import environment, install

ORACLE = Path(__file__).with_name("oracle.py")
SECONDS = 100  # after which a package counts as hanging
_FOR_UV = " ".join(
    shlex.quote(f"{name}={value}") for name, value in os.environ.items() if re.search("^(HOME|UV_.*)$|CERT", name)
)
ENVIRONMENTS = ("companions", "jax-optax", "tf-cuda", "cupy-numba", "whisper", "boosting")
VARIABLES = (
    *("LD_LIBRARY_PATH={other_libraries}", "LD_LIBRARY_PATH=", "LD_PRELOAD={other_library}", "PYTHONPATH={other_site}"),
    *("PYTHONHOME=/usr", "PYTHONOPTIMIZE=2", "PYTHONWARNINGS=error", "CUDA_HOME=/gone", "CUDA_PATH=/gone", "LC_ALL=xx"),
    *("XLA_FLAGS=--xla_no_such_flag", "JAX_PLATFORMS=tpu", "KERAS_BACKEND=jax", "TF_USE_LEGACY_KERAS=1"),
    *("BNB_CUDA_VERSION=99", "TORCH_LOGS=loud", "OMP_NUM_THREADS=all", "NUMBA_NUM_THREADS=0", "CUPY_ACCELERATORS=x"),
)


class State(NamedTuple):
    what: str
    names: list  # any of them names the thing that was changed
    variables: dict


def site_of(prefix):
    return next(prefix.glob("lib/python3*/site-packages"))


def packages_of(prefix):
    """The version and files of each, by name."""
    packages = {}
    for record in sorted(site_of(prefix).glob("*.dist-info/RECORD")):
        name, version = record.parent.stem.split("-")[:2]
        with open(record) as rows:
            packages[name.lower().replace("_", "-")] = version, [row[0] for row in csv.reader(rows)]
    return {name: it for name, it in packages.items() if name != "pip"}


def names_of(package, files):
    """Its name, its modules, and for NVIDIA's wheels their libraries."""
    if package.startswith("nvidia"):
        return [package, *(os.path.basename(it).partition(".so")[0] for it in files if ".so" in it)]
    tops = {re.split("[/.]", it)[0] for it in files if it.endswith((".py", ".so"))}
    return [package, *sorted(tops - {"", "tests", "cuda"})]


def rewrite(path, content):
    """The file is a hard link to the healthy environment's."""
    path.unlink()
    path.write_bytes(content)
    path.chmod(0o755)


def change_package(kind, prefix, chance):
    packages = packages_of(prefix)
    name = chance.choice(list(packages))
    version, files = packages[name]
    if kind == "remove package":
        run(tool("uv"), "pip", "uninstall", "--python", prefix / "bin/python", name)
    elif kind == "truncate package":
        modules = [site_of(prefix) / it for it in files if it.endswith(".py") and not it.startswith("..")]
        module = min(
            (it for it in modules if it.stat().st_size), key=lambda it: (len(it.parts), it.name != "__init__.py")
        )
        rewrite(module, module.read_bytes()[: chance.randrange(module.stat().st_size)])
    elif kind == "downgrade package":
        major, minor = (int(re.match("[0-9]*", it)[0] or 0) for it in [*version.split("."), "0"][:2])
        older = chance.choice([f"<{major}.{minor}", f"<{major}.{minor // 2}", f"<{major}"])
        install(prefix, "--no-deps", "--only-binary=:all:", name + older)
    else:  # for its twin: the build for another CUDA, or for the CPU
        twin = re.sub("(-cu|cuda)12", r"\g<1>11", name) if "12" in name else name.replace("-gpu", "")
        if twin == name:
            raise ValueError("it has no twin")
        run(tool("uv"), "pip", "uninstall", "--python", prefix / "bin/python", name)
        install(prefix, "--no-deps", "--only-binary=:all:", twin)
    now = packages_of(prefix).get(name, [version])[0]
    return State(f"{kind} {name} {version}" + (f" to {now}" if now != version else ""), names_of(name, files), {})


def change_library(kind, prefix, chance):
    """Picks a package first, so that the one with the most libraries does not take all the changes."""
    libraries = {
        name: [it for it in files if re.search(r"\.so[0-9.]*$", it)] for name, (_, files) in packages_of(prefix).items()
    }
    name = chance.choice([it for it in libraries if libraries[it]])
    path = site_of(prefix) / chance.choice(libraries[name])
    if kind == "remove library":
        path.unlink()
    elif kind == "truncate library":
        with open(path, "rb") as file:
            rewrite(path, file.read(min(chance.randrange(path.stat().st_size), 1 << 24)))
    else:
        other = chance.choice(
            [it for its in libraries.values() for it in its if it != str(path.relative_to(site_of(prefix)))]
        )
        path.unlink()
        os.link(site_of(prefix) / other, path)
    return State(f"{kind} {path.name} of {name}", [name, path.name], {})


def change_variable(_, prefix, chance):
    other = environment(chance.choice([it for it in ENVIRONMENTS if it != prefix.name]))
    libraries = sorted(site_of(other).glob("nvidia/*/lib/*.so*"))
    folders = ":".join(dict.fromkeys(str(it.parent) for it in libraries))
    setting = chance.choice(VARIABLES)
    filled = setting.format(other_libraries=folders, other_library=chance.choice(libraries), other_site=site_of(other))
    name, _, value = filled.partition("=")
    return State(f"set {setting}" + (f" of {other.name}" if "{" in setting else ""), [name], {name: value})


KINDS = {
    **dict.fromkeys(["remove package", "downgrade package", "swap package", "truncate package"], change_package),
    **dict.fromkeys(["remove library", "swap library", "truncate library"], change_library),
    "set variable": change_variable,
}


def copy_of(name, folder):
    prefix = folder / name
    shutil.rmtree(prefix, ignore_errors=True)
    run("cp", "-al", environment(name), prefix)
    return prefix


def variables_of(prefix):
    """CTranslate2 finds NVIDIA's wheels only through LD_LIBRARY_PATH."""
    wheels = ":".join(map(str, sorted(site_of(prefix).glob("nvidia/*/lib")))) if prefix.name == "whisper" else ""
    usual = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "VIRTUAL_ENV": str(prefix), "HOME": str(prefix.parent)}
    return {**usual, **({"LD_LIBRARY_PATH": wheels} if wheels else {})}


def make_state(seed, number, folder):
    chance = random.Random(f"{seed} {number}")
    name, kind = chance.choice(ENVIRONMENTS), chance.choice(list(KINDS))
    for attempt in range(1, 100):
        prefix = copy_of(name, folder)
        variables = variables_of(prefix)
        try:
            state = KINDS[kind](kind, prefix, chance)
        except (RuntimeError, ValueError):  # there is no older release, no twin, or no module
            kind = chance.choice(list(KINDS)) if attempt % 8 == 0 else kind
            continue
        return prefix, state._replace(variables={**variables, **state.variables})
    raise RuntimeError(f"No change could be made to {name}.")


def oracle_says(prefix, variables):
    """Its last line if something is broken, and otherwise None."""
    options = {"capture_output": True, "text": True, "errors": "replace", "cwd": prefix.parent}
    try:
        finished = subprocess.run(
            [prefix / "bin/python", "-P", ORACLE], env=variables, timeout=SECONDS, check=False, **options
        )
    except subprocess.TimeoutExpired:
        return "it hangs"
    last = [*finished.stdout.splitlines()[-1:], *finished.stderr.strip().splitlines()[-1:]]
    return f"status {finished.returncode}, {': '.join(last)[:200]}" if finished.returncode else None


def doctor_says(prefix, variables, *options):
    """Its exit status and its errors. It gets the job's variables once it has started, as if it were a binary."""
    start = "import json, os, sys; sys.path.insert(0, sys.argv[1]); os.environ.update(json.loads(sys.argv[2]))"
    words = ["doctor", "--json", f"--timeout={SECONDS}", *options]
    program = f"{start}; from gpufleet.plugin_utils._cli.main import main; sys.exit(main({words}))"
    command = [sys.executable, "-c", program, CHECKOUT / "src", json.dumps(variables)]
    certificates = {name: value for name, value in os.environ.items() if "CERT" in name or "CA_BUNDLE" in name}
    finished = subprocess.run(command, env=certificates, cwd=prefix.parent, capture_output=True, text=True, check=False)
    assert finished.stdout, finished.stderr
    (host,) = json.loads(finished.stdout)["hosts"].values()
    return finished.returncode, [it for it in host["findings"] if it["severity"] == "error"]


def pasted(fixes, prefix, variables):
    """The variables that the commands leave, and what went wrong. uv stands in for pip, since it has the wheels."""
    pip = prefix / "bin/pip"
    rewrite(
        pip, f'#!/bin/bash\nexec env -i {_FOR_UV} {tool("uv")} pip "${{@/#--yes/--quiet}}" --python {prefix}\n'.encode()
    )
    script = "".join(f"{{ {fix}; }} >&2 || exit\n" for fix in fixes) + "env -0"
    finished = subprocess.run(["bash", "-c", script], env=variables, capture_output=True, text=True, check=False)
    left = dict(it.split("=", 1) for it in finished.stdout.split("\0") if it)
    return (variables, finished.stderr[-300:]) if finished.returncode else (left, None)


def failing_in(prefix, variables):
    """Each of the oracle's uses is run alone, since together they stop at the first that fails."""
    program = "import runpy, sys; [it for it in runpy.run_path(sys.argv[1])['USES'] if it.__name__ == sys.argv[2]][0]()"
    installed = {it.replace("-", "_") for it in packages_of(environment(prefix.name))}
    command = [tool("timeout"), "--signal=KILL", str(SECONDS), prefix / "bin/python", "-P", "-c", program, ORACLE]
    return {
        name
        for name in sorted(installed & {it.__name__ for it in oracle.USES})
        if subprocess.run([*command, name], env=variables, capture_output=True, check=False).returncode
    }


def try_fixes(errors, seed, number, prefix, variables):
    steps = {fix_from_data(it["fix_steps"]): it["fix"] for it in errors if it["fix"]}
    fixes = [steps[it] for it in fixes_in_order(steps)]
    if not fixes or any(map(needs_root, steps)):  # a fix for the whole host is not run here, and counts as failed
        return ("FIX FAILED", f"it is for the host: {fixes}") if fixes else ("no fix", "")
    after, complaint = pasted(fixes, prefix, variables)
    fault = complaint or oracle_says(prefix, after)
    if not fault:
        return "fixed", ""
    failing = failing_in(prefix, after)
    prefix, state = make_state(seed, number, prefix.parent)
    return "WORSE" if failing - failing_in(prefix, state.variables) else "FIX FAILED", f"{fixes}: {fault}"


def judge(seed, number, folder, only_broken):
    prefix, state = make_state(seed, number, folder)
    # The oracle's answer depends only on the state, so it is kept.
    key = hashlib.sha256(f"{prefix.name} {state.what} {seed} {number}".encode() + ORACLE.read_bytes()).hexdigest()
    asked = cached(f"oracle/{key}", lambda it: (it / "says").write_text(oracle_says(prefix, state.variables) or ""))
    fault = (asked / "says").read_text()
    if not fault and only_broken:
        return "not asked", None
    status, findings = doctor_says(prefix, state.variables)
    errors = "\n".join(f"{it['id']}: {it['message']} {it['evidence']} {it['fix']}" for it in findings)
    said = errors.replace(str(prefix), "").lower().replace("_", "-")
    is_named = any(
        re.search(rf"(?<![a-z0-9]){re.escape(it.lower().replace('_', '-'))}(?![a-z])", said) for it in state.names
    )
    if fault:
        verdict = "MISSED" if status == 0 else "named" if is_named else "UNNAMED"
    else:
        verdict = "FALSE ALARM" if status else "healthy"
    cure, detail = try_fixes(findings, seed, number, prefix, state.variables) if fault else ("", "")
    print(f"{number:3} {verdict:11} {cure:10} {prefix.name}: {state.what}", flush=True)
    if verdict.isupper() or cure not in ("", "fixed"):
        print(f"      oracle: {fault or 'all works'}\n      doctor: {errors[:1500] or 'no error'}", flush=True)
        print(f"      fix:    {detail}" if detail else "", end="\n" * bool(detail), flush=True)
    return verdict, cure


def score(numbers, seed, only_broken):
    folder = CACHE / f"breakage-{os.getpid()}"
    folder.mkdir()
    try:
        for name in ENVIRONMENTS:  # this also compiles the bytecode that the copies then share
            fault = oracle_says(environment(name), variables_of(environment(name)))
            assert not fault, f"{name} is broken before any change: {fault}"
        verdicts = Counter(it for number in numbers for it in judge(seed, number, folder, only_broken))
    finally:
        shutil.rmtree(folder)
    broken = verdicts["named"] + verdicts["UNNAMED"] + verdicts["MISSED"]
    print(f"{broken} broken states: {verdicts['MISSED']} passed, and the change was named in {verdicts['named']}")
    print(f"{verdicts['healthy'] + verdicts['FALSE ALARM']} healthy states: {verdicts['FALSE ALARM']} failed")
    offered = verdicts["fixed"] + verdicts["FIX FAILED"] + verdicts["WORSE"]
    print(f"{offered} got a fix: the oracle then passed in {verdicts['fixed']}, and {verdicts['WORSE']} were worse")
    is_wrong = verdicts["MISSED"] or verdicts["FALSE ALARM"] or verdicts["WORSE"]
    return int(bool(is_wrong or verdicts["named"] < 0.9 * broken or verdicts["fixed"] < 0.9 * offered))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m lab.breakage")
    parser.add_argument("count", type=int)
    parser.add_argument("seed")
    parser.add_argument("--first", type=int, default=0, help="skip the states before this one")
    parser.add_argument("--only-broken", action="store_true", help="do not ask the doctor about healthy states")
    given = parser.parse_args()
    sys.exit(score(range(given.first, given.count), given.seed, given.only_broken))
