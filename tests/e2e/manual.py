"""The pages of the manual, taken apart."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
)
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text(page):
    return (ROOT / page).read_text()


def blocks(page, language):
    return [code for kind, code in _BLOCK.findall(text(page)) if kind == language]


def prose(page):
    return _BLOCK.sub("", text(page))


def spans(page):
    """What stands between backticks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def tables(page):
    """Each row of each table, by heading."""
    for table in re.findall(r"(?:^\|.*\n)+", prose(page), re.MULTILINE):
        lines = [re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines()]
        headings, _, *rows = ([cell.strip() for cell in line] for line in lines)
        yield from (dict(zip(headings, row, strict=True)) for row in rows)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
