"""The manual as the server shows it."""

import re
from html import unescape

import pytest

from pacact_backend.manual import library
from pacact_backend.manual.topics import TOPICS
from pacact_backend.web.templates import FRONTEND

pytestmark = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def test_every_link_to_the_help_or_within_it_leads_to_a_heading(client):
    pages = {address: client.get(address).text for address in library.contents()}
    templates = "".join(file.read_text() for file in (FRONTEND / "templates").iterdir())
    links = {*TOPICS.values(), *re.findall(r'href="(/help[^"{]*)"', templates)}
    for address, html in pages.items():
        article = html.partition("<article")[2].partition("</article>")[0]
        for link in re.findall(r'(?:href|src)="(?!https://)([^"]*)"', article):
            links.add(address + link if link.startswith("#") else link)
    links |= set(re.findall(r'href="(/help[^"]*)"', client.get("/experiments/new").text))
    assert "/help/science#act" in links
    for link in links:
        address, _, anchor = link.partition("#")
        if address.startswith("/help/images/"):
            assert client.get(address).headers["content-type"].startswith("image/"), link
        else:
            assert address in pages, link
            assert not anchor or f'id="{anchor}"' in pages[address], link


def test_headings_have_the_ids_that_github_gives_them(client):
    assert '<h2 id="from-our-dataset-to-a-served-pi05">' in client.get("/help/robots").text
    assert '<h2 id="failure_loss"><code>' in client.get("/help/settings").text
    assert '<h2 id="variants-sweeps-and-conditions">' in client.get("/help/specs").text


def test_a_page_links_to_its_own_help(client):
    number = client.post("/api/v1/experiments", json={"task": "toy"}).json()["id"]
    for path, topic in {
        "/queue": "/help/server#workers",
        "/experiments/new": "/help/review#starting-a-study",
        f"/experiments/{number}": "/help/review#reading-the-results",
        f"/experiments/{number}/lineage": "/help/review#what-ran",
        "/help/glossary": "/help",
    }.items():
        assert re.search(r'href="([^"]*)"[^>]*>Help<', client.get(path).text)[1] == topic


def test_the_search_puts_headings_and_definitions_first_and_keeps_the_query_as_text(client):
    def results(query):
        return re.findall(
            r'class="match">\s*<a href="([^"]*)"', client.get("/help/search", params={"q": query}).text
        )

    assert results("tls PROXY")[0] == "/help/deployment#a-tls-proxy"
    assert results("force-safe")[0] == "/help/glossary#tasks-and-measures"
    assert results("") == results("force-safe xylophone") == []
    query = '"><script>(['
    answer = client.get("/help/search", params={"q": query}).text
    assert query not in answer
    assert query in unescape(answer)


def test_only_the_manual_is_served(client):
    for path in ("nothing", "make_settings", "images/nothing.png", "images/%2e%2e", "images/..%2Fapi.md"):
        assert client.get(f"/help/{path}").status_code == 404
