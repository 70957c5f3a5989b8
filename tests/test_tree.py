"""The sources keep to the architecture, and the manual to the sources."""

import re
from pathlib import Path

from harness.paths import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()
# The build makes these: its settings, and each BPF program as a header.
GENERATED = re.compile(r"build-config\.h|bpf/\w+\.skel\.h")


def allowed_uses():
    """The table in architecture.md is the rule."""
    rows = re.findall(r"^\| `(\w+)/` \|.*\|(.*)\|$", ARCHITECTURE, re.MULTILINE)
    return {folder: {folder, *re.findall("`(.*?)`", uses)} for folder, uses in rows}


def stages():
    """So is its list of the sub-folders of each folder, in their order."""
    rows = re.findall(r"^\| in `([\w/]+)/` \|(.*)\|$", ARCHITECTURE, re.MULTILINE)
    return {Path(folder): re.findall("`(.*?)`", names) for folder, names in rows}


def included(source):
    for name in re.findall(r'^#\s*include "(.*)"', source.read_text(), re.MULTILINE):
        if not GENERATED.fullmatch(name):
            beside = source.parent / name
            yield (beside if beside.exists() else ROOT / name).resolve().relative_to(ROOT)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_folder_includes_only_what_it_may_use():
    rules = allowed_uses()
    wrong = [
        f"{source.relative_to(ROOT)} includes {header}"
        for folder, uses in rules.items()
        for source in (ROOT / folder).rglob("*.[ch]")
        for header in included(source)
        if not any(header.is_relative_to(Path(use)) for use in uses)
    ]
    assert set(rules) == {"bpf", "common", "opener", "relay", "lines", "daemon", "convert", "ctl"}
    assert wrong == []


def test_no_two_top_folders_may_use_each_other():
    earlier = set()
    for folder, uses in allowed_uses().items():
        earlier.add(folder)
        assert uses <= earlier


def test_each_sub_folder_includes_only_those_before_it():
    """A folder's own files come after all its sub-folders, unless its row has them as `.`."""
    sources = [path.relative_to(ROOT) for top in allowed_uses() for path in (ROOT / top).rglob("*.[ch]")]
    parents = {folder for source in sources for folder in source.parent.parents if folder.parts}
    assert parents == set(stages())

    wrong = []
    for folder, names in stages().items():
        inside = {source: source.relative_to(folder).parts for source in sources if folder in source.parents}
        assert {parts[0] for parts in inside.values() if len(parts) > 1} == set(names) - {"."}, folder
        order = [*names, "."]
        ranks = {source: order.index(parts[0] if len(parts) > 1 else ".") for source, parts in inside.items()}
        for source, rank in ranks.items():
            wrong += [
                f"{source} includes {each}" for each in included(ROOT / source) if ranks.get(each, 0) > rank
            ]
    assert wrong == []


def test_links_in_the_manual_lead_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!https:)(.*?)\)", page.read_text())
    ]
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")

    assert broken == []
    assert set(PAGES[1:]) <= {ROOT / link for page, link in links if page == PAGES[0]}


def test_commands_in_the_manual_have_only_flags_that_exist(tracectl):
    verbs = re.findall(r"^  (\w+)  ", tracectl("--help").stdout, re.MULTILINE)
    manual = "\n".join(page.read_text() for page in PAGES)

    for verb in verbs:
        commands = re.findall(rf"(?:tracectl |`){verb} ([^`|\n]*)", manual)
        used = {flag for command in commands for flag in re.findall(r"--\w[\w-]*", command.split(" -- ")[0])}
        assert used - set(re.findall(r"--[\w-]+", tracectl(verb, "--help").stdout)) == set(), verb
