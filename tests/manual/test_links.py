"""Links between pages, mentions of pages in the code, and paths in the manual lead somewhere."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "models/starter/README.md"]
FOLDERS = [path.name for path in ROOT.glob("[a-z]*/") if path.name not in {"build", "dist", "runs"}]


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield ((page.parent / name).resolve() if name else page), anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert {page.resolve() for page in ROOT.glob("docs/*.md")} - linked == set()


def test_every_page_that_the_code_mentions_exists():
    mentions = {
        (str(file.relative_to(ROOT)), page)
        for folder in FOLDERS
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and file.suffix not in {".pyc", ".xz", ".onnx", ".safetensors"}
        for page in re.findall(r"docs/[a-z-]+\.md", file.read_text(errors="ignore"))
    }
    assert mentions and {each for each in mentions if not (ROOT / each[1]).exists()} == set()


def test_every_source_path_in_the_manual_exists():
    named = {
        path
        for page in PAGES
        for path in re.findall(rf"`((?:{'|'.join(FOLDERS)})/[\w/.-]*)`", page.read_text())
    }
    assert named and {path for path in named if not (ROOT / path).exists()} == set()
