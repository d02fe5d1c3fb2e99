"""The code blocks and the headings of the project's Markdown pages."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("[!.]*/README.md")])

_FENCE = re.compile(r"^ *```(\S*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    line: int
    """That of the opening fence."""


def blocks(page):
    text = page.read_text("utf-8")
    return [
        Block(*it.groups(), text.count("\n", 0, it.start()) + 1) for it in _FENCE.finditer(text)
    ]


def prose(page):
    return _FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    """What GitHub makes of each heading."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
