"""What was named or recognised, and could not be judged."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from ...module_utils._files import is_within
from ...module_utils._model.facts import Facts, Uninspected
from .evidence import line
from .finding import WARNING, Finding
from .rules import Rules


def unreadable_records(facts: Facts) -> Iterator[Finding]:
    for record in facts["unreadable_records"]:
        message = f"{record['file']} cannot be used, so what it records is unknown"
        yield Finding("not-inspected", WARNING, record["file"], message, [line("cause", record["message"])])


def uninspected(facts: Facts) -> Iterator[Finding]:
    # A path may be named twice, with other variables.
    for item in {(item["kind"], item["path"]): item for item in facts["uninspected"]}.values():
        what = item["path"] if item["kind"] == "system" else f"the {item['kind']} {item['path']}"
        message = f"{what} could not be inspected: {item['cause']}"
        yield Finding("not-inspected", WARNING, item["path"], message, _hints(facts, item), about=item["kind"])


def _hints(facts: Facts, item: Uninspected) -> list[str]:
    if item["kind"] != "environment":
        return [line("next", "check the path in gpu_binaries")] if item["absent"] else []
    known = [environment["path"] for environment in facts["environments"] if environment["path"] != item["path"]]
    meant = [path for path in known if is_within(path, item["path"])][:3]
    meant += difflib.get_close_matches(item["path"], known, 1, 0.8) if item["absent"] else []
    hints = [line("maybe", f"{path} is meant") for path in meant]
    return [*hints, *([line("next", "check the path in gpu_environments")] if item["absent"] else [])]


def search_cut_short(facts: Facts) -> Iterator[Finding]:
    place = facts["search"] and facts["search"]["timed_out_at"]
    if place:
        message = f"the search for environments ran out of time at {place}, so some may not have been seen"
        advice = line("next", "name the environments in gpu_environments, and set gpu_discover=false")
        yield Finding("not-inspected", WARNING, "the search for environments", message, [advice])


RULES = Rules(of_the_host=[unreadable_records, uninspected, search_cut_short])
