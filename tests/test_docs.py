"""The manual's links resolve, its code blocks run, and its API reference is current."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from manual import PAGES, ROOT, find_blocks, parametrize_pages

from interplay.settings.study import check_config
from interplay.sources.example import example_corpus


def list_anchors(text):
    titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        assert not anchor or anchor in list_anchors(target.read_text()), f"{file}#{anchor}"


def test_readme_lists_every_page():
    assert [page for page in PAGES if page != "README.md" and f"]({page})" not in PAGES["README.md"]] == []


def test_api_reference_matches_docstrings():
    generated = subprocess.check_output([sys.executable, ROOT / "docs/generate_api.py"], text=True)
    assert generated == PAGES["docs/api.md"], "run `make docs`"


@pytest.mark.slow
@parametrize_pages("python", "sh")
def test_examples_run(page, tmp_path, monkeypatch):
    """A page's blocks run in order, in a directory that holds only a synthetic visits.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    corpus = example_corpus(1000, seed=0)
    visits = pd.DataFrame({"symptoms": corpus.messages, "diagnosis": corpus.answers})
    visits.map("; ".join).to_csv("visits.csv", index=False)
    namespace = {}
    for language, code in find_blocks(page, "python", "sh"):
        if language == "python":
            exec(code, namespace)
        else:
            process = subprocess.run(["bash", "-euo", "pipefail", "-c", code], capture_output=True, text=True)
            assert process.returncode == 0, code + process.stderr[-3000:]


def test_every_block_is_run_or_is_output():
    """tests/test_console_blocks.py runs the `console` blocks. A block with no language shows output."""
    languages = {language for text in PAGES.values() for language in re.findall(r"(?m)^ *```(\w+)", text)}
    assert languages <= {"python", "sh", "console", "yaml"}


@parametrize_pages("yaml")
def test_config_examples_are_valid(page):
    from snakemake.utils import update_config

    config = yaml.safe_load((ROOT / "config.yaml").read_text())
    for _, code in find_blocks(page, "yaml"):
        update_config(config, yaml.safe_load(code))
        check_config(config)
