"""The manual against the code."""

import re

from lab.cache import CHECKOUT

PAGES = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"\]\(.*?\)", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^#):]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, anchor)


def test_the_findings_in_the_manual_are_those_in_the_code():
    code = "".join(path.read_text() for path in CHECKOUT.glob("plugins/plugin_utils/**/*.py"))
    raised = set(re.findall(r'(?:Finding\(\s*|"id": )"([a-z-]+)"', code))
    assert raised == anchors(CHECKOUT / "docs/findings.md") - {"findings"}
