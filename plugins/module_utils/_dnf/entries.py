"""The host's entries that may offer NVIDIA's packages to `dnf upgrade`."""

from __future__ import annotations

import glob
import re

from .._files import read_text

TURNED_OFF = re.compile(r"(?mi)^enabled *= *(0|no|false|off)\b")


def enabled_for_cuda() -> list[str]:
    """Their ids. Any mention of CUDA or NVIDIA counts, since a mirror may have any address."""
    texts = (re.sub(r"(?m)^\s*#.*", "", read_text(path)) for path in sorted(glob.glob("/etc/yum.repos.d/*.repo")))
    return [
        section.partition("]")[0]
        for text in texts
        for section in re.split(r"(?m)^\[", text)[1:]
        if re.search(r"(?i)cuda|nvidia", section) and not TURNED_OFF.search(section)
    ]
