"""Run the tutorials as a reader would, and check the manual's links and quoted messages."""

import ast
import os
import re
import subprocess
from itertools import groupby
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PACKAGES = ("dare_ros", "nao_detector_ros", "onboard_common", "examples")
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def console_steps(page):
    """Return each command of a page's `console` blocks, with the lines that are shown below it."""
    steps = []
    for block in re.findall(r"^```console\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        for line in block.splitlines():
            if line.startswith("$ "):
                steps.append((line.removeprefix("$ "), []))
            else:
                steps[-1][1].append(line)
    return steps


def save_programs(page, folder):
    """Save each `python` block under the file name that its first line gives as a comment."""
    pattern = r"^```python\n# (\S+)\n(.*?)^```"
    for name, program in re.findall(pattern, page.read_text("utf-8"), re.M | re.S):
        (folder / name).write_text(program, "utf-8")


def run_in_shell(command, folder):
    """Return the lines that a command prints on both streams, without its progress bars."""
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout
    return [line for line in done.stdout.splitlines() if line.strip() and "%|" not in line]


def split_numbers(line):
    """Return a line's words and its numbers. Times in ms and robots' ids vary, and are left out."""
    line = re.sub(r"[\d.]+ ms\b|(?<=robot )\d+", "_", line)
    return NUMBER.sub("#", line).split(), [float(number) for number in NUMBER.findall(line)]


def reads_alike(shown, printed):
    """The words must be equal. Numbers may differ a little, as they do from CPU to CPU."""
    words, numbers = split_numbers(shown)
    printed_words, printed_numbers = split_numbers(printed)
    return words == printed_words and printed_numbers == pytest.approx(numbers, rel=0.1, abs=0.3)


def in_fixed_order(lines):
    """Sort the robots that appear in one frame. Their order follows scores that can nearly tie."""
    groups = groupby(lines, lambda line: line.partition(" s  robot ")[0])
    return [
        line for _, group in groups for line in sorted(group, key=lambda e: split_numbers(e)[0])
    ]


def output_matches(shown, printed):
    shown, printed = in_fixed_order(shown), in_fixed_order(printed)
    return len(shown) == len(printed) and all(map(reads_alike, shown, printed))


@pytest.mark.parametrize("name", ["tutorial_auv.md", "tutorial_nao.md"])
def test_a_tutorial_prints_what_it_shows(name, tmp_path):
    page = ROOT / "docs" / name
    save_programs(page, tmp_path)
    steps = console_steps(page)
    assert len(steps) >= 4
    for command, shown in steps:
        printed = run_in_shell(command, tmp_path)
        shown = [line for line in shown if line.strip()]
        assert output_matches(shown, printed), "\n".join([f"$ {command}", *printed])
        for output in re.findall(r"--(?:output|report|results) (\S+)", command):
            assert (tmp_path / output).stat().st_size


def test_a_wrong_command_does_not_pass_for_the_shown_one():
    shown = ["22.9 s  command 1: up 2 m (confidence 0.94)"]
    assert output_matches(shown, ["23.0 s  command 1: up 2 m (confidence 0.91)"])
    assert not output_matches(shown, ["22.9 s  command 1: up 3 m (confidence 0.94)"])
    assert not output_matches(shown, ["22.9 s  command 1: down 2 m (confidence 0.94)"])
    assert not output_matches(shown, [*shown, "warning: no stereo range"])


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors_of(page):
    """Return the anchors that GitHub makes from a page's headings."""
    headings = re.findall(r"^#+ (.*)$", prose_of(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_troubleshooting_page_quotes_real_messages():
    """In a quoted message, a word in capitals stands for a part that varies."""
    source = "\n".join(
        node.value
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    page = (ROOT / "docs" / "troubleshooting.md").read_text("utf-8")
    tables = re.findall(r"^\| Message \|.*?\n\n", page + "\n", re.M | re.S)
    messages = re.findall(r"^\| `([^`]+)` \|", "".join(tables), re.M)
    assert len(messages) > 20
    fixed_parts = [
        part.strip(" :;,") for message in messages for part in re.split(r"\b[A-Z]+\b|[()]", message)
    ]
    assert [part for part in fixed_parts if part not in source] == []
