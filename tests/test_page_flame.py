"""What the page's flame graph makes of `report --flame`, without a browser."""

import json
import random
from collections import Counter

import pytest

from harness import needs
from harness.commands import run
from harness.paths import ROOT

PAGE = ROOT / "ctl/view/page"
MODULES = ("tree", "search", "cells", "bookmark")
HELPERS = """
const pathOf = (tree, box) => [...boxesAbove(tree, { box }), box].slice(1).map((box) => nameOf(tree, box));
const boxesIn = (tree) => [...tree.name.keys()];
"""


@pytest.fixture(scope="module")
def script():
    exports = "".join(f'export * from "./src/flame/{module}";' for module in MODULES)
    bundler = (PAGE / "node_modules/.bin/esbuild", "--bundle", "--global-name=page")
    return run(*bundler, stdin=exports.encode(), cwd=PAGE).stdout


@pytest.fixture
def evaluate(script, tracectl):
    """Calls a JavaScript function with a tree for each profile, which is a count for each stack."""

    def call(function, *profiles):
        texts = ["".join(f"{';'.join(stack)} {count}\n" for stack, count in one.items()) for one in profiles]
        results = json.dumps([tracectl.json("report", "-", "--flame", stdin=text.encode()) for text in texts])
        body = f"{HELPERS} console.log(JSON.stringify(({function})(...{results}.map(buildTree))))"
        return run(needs.program("node"), stdin=f"{script}; with (page) {{ {body} }}".encode()).json()

    return call


def recursive_profile(seed):
    chance, made = random.Random(seed), Counter()
    for _ in range(400):
        names = chance.choices(["Parse", "parse_int", "send", "sort"], k=chance.randint(1, 8))
        made[tuple(names)] += chance.randint(1, 50)
    return made


def test_a_box_has_the_weight_of_the_stacks_that_pass_through_it(evaluate):
    made, totals = recursive_profile(1), Counter()
    for stack, count in made.items():
        totals.update({stack[:depth]: count for depth in range(len(stack) + 1)})

    found = evaluate("(tree) => boxesIn(tree).map((box) => [pathOf(tree, box), tree.now.total[box]])", made)
    assert {tuple(path): total for path, total in found} == totals


def test_a_search_counts_a_sample_once_however_many_of_its_frames_match(evaluate):
    made = recursive_profile(2)
    shares = '(tree) => ["PARSE", "all"].map((text) => sumOver(tree.now.total, search(tree, text).outermost))'

    wanted = sum(count for stack, count in made.items() if {"Parse", "parse_int"} & set(stack))
    assert evaluate(shares, made) == [wanted, 0]


def test_a_zoom_finds_its_path_in_another_window_or_nothing(evaluate):
    first, second = recursive_profile(3), recursive_profile(4)
    moves = evaluate(
        """(first, second) => boxesIn(first).map((box) => {
            const spot = findSpot(second, bookmarkOf(first, { box }));
            return [pathOf(first, box), spot ? pathOf(second, spot.box) : null];
        })""",
        first,
        second,
    )

    there = {stack[:depth] for stack in second for depth in range(len(stack) + 1)}
    assert [found for _, found in moves] == [path if tuple(path) in there else None for path, _ in moves]
    assert 100 < sum(found is None for _, found in moves) < len(moves) - 100


def test_zooming_reaches_each_of_many_thin_boxes_and_no_screen_draws_them_all(evaluate):
    made = {("main", f"f{number}"): 1 for number in range(3000)}
    reached, most_cells = evaluate(
        """(tree) => {
            const [reached, zooms, counts] = [new Set(), [{ box: 0 }], []];
            for (const zoom of zooms) {
                const { cells, zoomed } = layOut(tree, findSpot(tree, bookmarkOf(tree, zoom)), 1334, 20);
                if (counts.push(cells.size) > 1000) throw new Error("A zoom shows no more than the last.");
                for (const cell of cells.values())
                    if (!cell.run) reached.add(cell.box);
                    else if (cell !== zoomed) zooms.push(cell);
            }
            return [reached.size, Math.max(...counts)];
        }""",
        made,
    )

    assert reached == 2 + len(made)
    assert most_cells < 600
