"""From a library's failed check to the finding that explains it."""

import re
from collections.abc import Iterator, Sequence

from ...module_utils._model.check import CheckEntry
from ...module_utils._model.facts import Facts
from .._findings import fixes
from .._findings.finding import ERROR, Finding
from .._findings.fixes import Fix
from .._fixes.playbook_options import for_its_store
from .._model.consumers import component_of
from .._model.evidence import line
from .error_texts import SIGNS, sign_in
from .missing_libraries import packages_with


def findings_from(checks: Sequence[CheckEntry], known: Sequence[Finding], facts: Facts) -> Iterator[Finding]:
    """Skips failures that the audit has already explained with better evidence."""
    said = {(finding.id.replace("unreachable", "missing"), finding.subject) for finding in known}
    for check in checks:
        name = check.get("finding") or sign_in(check["detail"])
        subject = check["subject"] or check["name"]
        if check["status"] != "failed" or name is None or check.get("package"):
            continue
        if not any(name == its and (other.startswith(subject) or not check["subject"]) for its, other in said):
            said.add((name, subject))
            message = f"the check '{check['name']}' {SIGNS[name].means}"
            fix = () if "stack" in check else for_its_store(_fix(name, check, facts), facts)  # gpu.yml fixes no stack
            yield Finding(name, ERROR, subject, message, [line("says", check["detail"])], fix)


def _fix(name: str, check: CheckEntry, facts: Facts) -> Fix:
    absent = re.search(r"(lib[\w+.-]+): cannot open shared object", check["detail"])
    if name == "library-missing" and absent:
        component = component_of(absent[1])
        return fixes.install([component]) if component else packages_with(facts, [absent[1]])
    if name in ("mixed-install", "header-mismatch") and check["blames"] and check.get("version"):
        return fixes.install([f"{check['blames']}=={check['version']}"], take_over=True)
    return ()
