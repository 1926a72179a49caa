"""Hosts as a pattern that Ansible's --limit takes."""

from __future__ import annotations

import re
from collections.abc import Iterable


def pattern_for(host: str) -> str:
    """Ansible takes a host's exact name before it tries patterns, once it has split the list and read its signs."""
    if "," not in host and host == host.strip() and not host.startswith(("!", "&", "@")):
        return host
    return "~" + re.sub(r"[^\w-]", lambda found: f"\\U{ord(found[0]):08x}", host) + "$"


def limit_for(hosts: Iterable[str]) -> str:
    """With no comma in it, Ansible would split a pattern at its colons and spaces."""
    limit = ",".join(map(pattern_for, hosts))
    return limit if re.fullmatch(r"[\w.-]*|.*,.*", limit, re.DOTALL) else f"{limit},"
