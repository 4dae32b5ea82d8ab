"""The manual as files: its links, its commands and its generated page."""

import re
import runpy
import shlex
from urllib.parse import urlsplit

import pytest
import typer.main

from pacact_backend.cli import app
from pacact_backend.manual import library
from pacact_engine.spec.recipe import GROUPS, PATHS
from tests.docs.reading import PAGES, ROOT, blocks_of, tokens_of

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def spans_of(page):
    return [child for token in tokens_of(page) for child in token.children or ()]


def links_of(page):
    targets = [span.attrs.get("href") or span.attrs.get("src") for span in spans_of(page)]
    return [urlsplit(target) for target in targets if target and not urlsplit(target).scheme]


@each_page
def test_every_link_and_anchor_resolves(page):
    for link in links_of(page):
        target = page.parent / link.path if link.path else page
        assert target.exists(), link.geturl()
        if link.fragment:
            anchors = [section.anchor for section in library.page(target.stem.lower()).sections]
            assert link.fragment in anchors, link.geturl()


def test_the_readme_lists_every_page_and_every_image_is_shown():
    assert set(library.contents()) == {library.page(name).address for name in library.names()}
    linked = {(page.parent / link.path).resolve() for page in PAGES for link in links_of(page)}
    assert {image.resolve() for image in (ROOT / "docs/images").iterdir()} <= linked


def check_command(words):
    """Follow the words down to a command, and look up each option in it."""
    command, words = typer.main.get_command(app), list(words)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    options = {"--help"} | {name for option in command.params for name in option.opts + option.secondary_opts}
    assert {word for word in words if word.startswith("--")} <= options


def test_a_command_or_option_that_does_not_exist_is_noticed():
    with pytest.raises(KeyError):
        check_command(["policy", "deploy"])
    with pytest.raises(AssertionError):
        check_command(["policy", "serve", "--out"])


@each_page
def test_the_commands_and_settings_that_a_page_names_exist(page):
    spans = [span.content for span in spans_of(page) if span.type == "code_inline"]
    scripts = [block.code.replace("\\\n", " ") for block in blocks_of(page) if block.language == "sh"]
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    for code in spans + scripts:
        for arguments in re.findall(r"(?:^|[ (])pacact ([a-z-][^\n#|)]*)", code):
            check_command(shlex.split(arguments))
        assert set(re.findall(r"^make ([\w-]+)", code, re.M)) <= set(targets)
        for path in re.findall(r"(?<![\w/])(?:examples|benchmarks)/[\w./-]+", code):
            assert (ROOT / path).exists()
    for span in spans:
        group, _, key = span.partition(".")
        if group in GROUPS and key.isidentifier() and key not in ("spike", "conditions"):
            assert span in PATHS


def test_the_page_of_settings_is_what_its_script_prints(capsys):
    runpy.run_path(str(ROOT / "docs/make_settings.py"), run_name="__main__")
    is_current = capsys.readouterr().out == (ROOT / "docs/settings.md").read_text()
    assert is_current, "Run: python docs/make_settings.py > docs/settings.md"
