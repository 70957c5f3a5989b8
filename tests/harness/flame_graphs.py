"""Reads the files of `--format svg` and `html` without a browser."""

import base64
import re
import zlib
from pathlib import Path
from xml.etree import ElementTree

_SVG = {"": "http://www.w3.org/2000/svg"}


def _find(path: Path | str, query: str) -> list[ElementTree.Element]:
    return ElementTree.parse(path).findall(query, _SVG)


def still_of(path: Path | str) -> list[tuple[str, str, dict[str, str]]]:
    """Each box's name, its figures, and the attributes of its rectangle."""
    boxes = []
    for title, rectangle, *_ in _find(path, ".//g[@id='graph']/g[title]"):
        name, figures = "".join(title.itertext()).split("\n")
        boxes.append((name, figures, rectangle.attrib))
    return boxes


def words_of(path: Path | str, part: str = "words") -> list[str]:
    return ["".join(text.itertext()) for text in _find(path, f".//g[@id='{part}']/text")]


def labels_of(path: Path | str) -> list[str]:
    return ["".join(text.itertext()) for text in _find(path, ".//g[@id='graph']/g/text")]


def legend_of(path: Path | str) -> dict[str, str]:
    """What each fill means."""
    fills = [rectangle.attrib["fill"] for rectangle in _find(path, ".//g[@id='legend']/rect")]
    return dict(zip(fills, words_of(path, "legend"), strict=True))


def profile_in(page: str) -> bytes:
    [packed] = re.findall(r'<script id="profile"[^>]*>([^<]*)', page)
    return zlib.decompress(base64.b64decode(packed))
