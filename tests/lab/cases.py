"""A host built from files, audited by the real gpu_facts and diagnosis, and examined by `gpufleet doctor`."""

import re
from types import SimpleNamespace

from ansible_collections.gpufleet.cuda.plugins.module_utils._facts.gather import gather
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.store import Store
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._diagnosis.diagnose import diagnose
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._diagnosis.driver.security import SECURITY_FINDINGS
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._findings.commands import PlaybookTarget
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._knowledge.tables import framework_rules

from . import doubles
from .cache import run
from .doctor import doctor_in_jail
from .doubles import Link
from .fixes import require_a_cure
from .jail import Jail
from .venvs import VENV

TOOLKIT = "/usr/local/cuda"
# It refuses what would act on this machine and not on the host's files.
_SUDO = 'case $1 in sed|tee|chmod|mknod) ;; *) [ "$(type -t "$1")" = function ] || return 1;; esac; "$@"'


def shown(finding):
    """As the report has it, with the fix as a command."""
    return SimpleNamespace(**finding.entry(PlaybookTarget("gpu01")))


class Host(Jail):
    def facts(self, env=None, binaries=(), user=0, environments=()):
        named = [{"path": VENV, "env": env}] if env is not None else []
        named += [{"path": path, "env": None} for path in environments]
        programs = [{"path": path, "env": None} for path in binaries]
        rules = framework_rules()
        return self.call(lambda: gather(Store("/opt/gpufleet"), rules, named, programs, discover=True), user=user)

    def findings(self, *, with_security=False, **options):
        """Any double of a driver gets security findings as it ages, so they are left out unless they are asked for."""
        facts = self.facts(**options)
        findings = diagnose(facts)
        self._require_that_doctor_agrees(facts, options)
        assert len({item.key for item in findings}) == len(findings), findings
        for finding in findings:
            require_a_cure(self, finding, facts, options)
        return [shown(item) for item in findings if with_security or item.id not in SECURITY_FINDINGS]

    def _require_that_doctor_agrees(self, facts, options):
        """So every host that a test builds also holds `gpufleet doctor` to the audit's findings."""
        paths = list(dict.fromkeys(it["path"] for it in [*facts["environments"], *facts["binaries"]]))
        # Doctor searches for nothing, so it cannot tell of what the search could not see.
        unseen = {it["path"] for it in facts["uninspected"]} | {"the search for environments"}

        def essence(entries):
            entries = [it for it in entries if not (it["id"] == "not-inspected" and it["subject"] in unseen)]
            return sorted((it["key"], it["severity"], it["message"], str(it["fix_steps"])) for it in entries)

        def audited(its_facts):
            return essence(vars(shown(finding)) for finding in diagnose(its_facts))

        outcome, _ = doctor_in_jail(self, paths, {VENV: options.get("env")}, options.get("user", 0))
        doctors = essence(outcome.result["findings"])
        if doctors != audited(facts):  # a named environment is judged more strictly, and to doctor each is named
            found = [it["path"] for it in facts["environments"] if not it["named"]]
            named = self.facts(**{**options, "environments": [*options.get("environments", ()), *found]})
            assert doctors == audited(named), (doctors, audited(named))

    def problems(self, **options):
        return [item for item in self.findings(**options) if item.severity != "info"]

    def problem(self, name, severity="error", **options):
        (finding,) = self.problems(**options)
        assert (finding.id, finding.severity) == (name, severity), finding
        return finding

    def is_cured_by(self, finding, library_path=""):
        """Paste the fix into a real shell, and audit the job that would follow."""
        script = f"{finding.fix}; echo $LD_LIBRARY_PATH"
        after = run("sh", "-c", script, env={"LD_LIBRARY_PATH": library_path}).strip()
        return self.problems(env={"LD_LIBRARY_PATH": after}) == []

    def paste(self, fix, variables=None, **doubles):
        """Run a fix in a real shell, aimed at this host's files. Returns the variables that it leaves.

        Only programs that edit files may be real. The others are given, as the bodies of shell functions.
        """
        functions = {"ldconfig": f"/sbin/ldconfig -X -r {self.root}", "sudo": _SUDO, **doubles}
        lines = [f"{name.replace('_', '-')}() {{ {body}; }}" for name, body in functions.items()]
        aimed = re.sub(r"(?<=[ =])(?=/(etc|dev|proc)/)", str(self.root), fix)
        script = "\n".join([*lines, f"{{ {aimed}; }} >&2 && env -0"])
        left = run("bash", "-c", script, env=variables or {}, cwd=self.root)
        return dict(item.split("=", 1) for item in left.split("\0") if item)

    def system_wide(self, files, folder="/usr/local"):
        self.write(files, folder)
        self.ldconfig("/usr/local/lib", f"{TOOLKIT}/lib64")

    def toolkit(self, version, headers=("cusparse.h", "cublas_v2.h", "cusolverDn.h", "curand.h")):
        files = {"version.json": f'{{"cuda": {{"version": "{version}"}}}}', "bin/nvcc": "", "lib64": Link("lib")}
        self.write({**files, "lib/keep": "", **{f"include/{name}": "" for name in headers}}, TOOLKIT)

    def gpu(self, driver="550.54.15", capability="8.0", says=None):
        row = f"00000000:00:1E.0, A GPU, 15360 MiB, {driver}, {capability}"
        source = f'#include <stdio.h>\nint main(void) {{ puts("{says or row}"); return {18 if says else 0}; }}'
        self.write({"usr/bin/nvidia-smi": doubles.compile_c(source)})
        self.write({"proc/driver/nvidia/version": f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {driver}  Tue\n"})
