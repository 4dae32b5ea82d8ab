"""Versions of reports, merging two edits, the limits, and ids that never return."""

import io
import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st
from pypdf import PdfReader
from sqlalchemy import text as sql

from pacact_backend.app import create_app
from pacact_backend.db.migrate import open_database, setting_up, upgrade
from pacact_backend.reports.merging import merge
from pacact_backend.reports.schemas import MAX_BLOCKS, Content, TextBlock
from pacact_backend.settings import Settings
from pacact_backend.team.notices import notify
from pacact_backend.upkeep import backup, restoring
from pacact_backend.web.schemas import MAX_TEXT
from tests.finishing import finish_queued
from tests.people import person
from tests.samples import DATA

API = "/api/v1"
sqlite_only = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def texts(*words):
    return [{"kind": "text", "text": word} for word in words]


def content(words, title="title"):
    """Each of the words is a block. "a:2" is "a" rewritten, and shares a word with it."""
    return Content(title, [TextBlock(kind="text", text=word.replace(":", " ")) for word in words.split()])


@pytest.mark.parametrize(
    ("mine", "theirs", "expected", "conflicts"),
    [
        ("a:1 b c", "a b:2 c", "a:1 b:2 c", []),
        ("a b c x", "a b c y", "a b c y x", []),
        ("x a b c", "a c", "x a c", []),
        ("c a b", "a b c:2", "c:2 a b", []),
        ("a b:1 c", "c b a y", "c b:1 a y", []),
        ("a x b:1 c", "a b y c", "a x b:1 y c", []),
        ("a:1 c x", "a:1 c x", "a:1 c x", []),
        ("a a b c", "a b", "a a b", []),
        ("x b c", "a long:new:words y", "x long:new:words y", []),
        ("c:1 a b", "a b:2 c", "c:1 a b:2", []),
        ("x b c", "long:new:words y c", "x y c", ["block 1"]),
        ("x a b:1 c", "a:2 b:2 c", "x a:2 b:1 c", ["block 3"]),
        ("a b:1 c", "a c", "a b:1 c", ["block 2"]),
        ("a c", "a b:2 c", "a c", ["a block that you removed"]),
        ("b a c", "a c b", "b a c", ["the order of the blocks"]),
    ],
)
def test_two_edits_of_the_blocks_a_b_c(mine, theirs, expected, conflicts):
    merged = merge(content("a b c"), content(mine), content(theirs))
    assert (merged.content, merged.conflicts) == (content(expected), conflicts)


@st.composite
def edits(draw, mark):
    """Any of the blocks a to e, in any order, some of them rewritten, with new ones between them."""
    words = draw(st.lists(st.sampled_from([*"abcde", f"new{mark}", f"more{mark}"]), unique=True))
    return [f"{word}:{mark}" if draw(st.booleans()) else word for word in words]


@settings(max_examples=200)
@given(edits("mine"), edits("theirs"))
def test_a_merge_loses_nothing_that_was_written_unless_it_names_a_conflict(mine, theirs):
    base = content("a b c d e")
    merged = merge(base, content(" ".join(mine)), content(" ".join(theirs)))
    words = [block.text.replace(" ", ":") for block in merged.content.blocks]
    untouched = set("abcde") & set(mine) & set(theirs)
    my_writing, their_writing = set(mine) - set("abcde"), set(theirs) - set("abcde")
    assert my_writing | untouched <= set(words)
    if not merged.conflicts:
        assert sorted(words) == sorted(my_writing | their_writing | untouched)
    assert merge(base, content(" ".join(mine)), base).content == content(" ".join(mine))
    assert merge(base, base, content(" ".join(theirs))).content == content(" ".join(theirs))


def test_edits_merge_a_conflict_is_overruled_only_as_warned_and_every_version_stays(client, database):
    first, second = person(database, "first"), person(database, "second")
    client.post(f"{API}/reports", json={"title": "draft", "blocks": texts("a", "b", "c")})

    def save(who, version, *words, title="draft", **more):
        body = {"title": title, "blocks": texts(*words), "version": version, **more}
        return client.put(f"{API}/reports/1", json=body, headers=who)

    save(first, 1, "a by first", "b", "c", title="paper")
    merged = save(second, 1, "a", "b by second", "c").json()
    assert (merged["title"], merged["blocks"]) == ("paper", texts("a by first", "b by second", "c"))

    warning = save(None, 1, "a by owner", "b", "c", title="thesis")
    assert (warning.status_code, warning.json()["version"]) == (409, 3)
    assert warning.json()["detail"] == (
        "first and second changed this report while you were editing it. You both changed the title, block 1."
    )
    save(first, 3, "a after the warning", "b by second", "c", title="paper")
    again = save(None, 1, "a by owner", "b", "c", overrule=3)
    assert (again.status_code, again.json()["version"]) == (409, 4)
    save(second, 4, "a after the warning", "b by second", "c later", title="paper")
    assert save(None, 1, "a by owner", "b", "c", overrule=4).json()["blocks"] == texts(
        "a by owner", "b by second", "c later"
    )

    restored = client.post(f"{API}/reports/1/versions/2/restore", headers=second).json()
    assert (restored["version"], restored["blocks"]) == (7, texts("a by first", "b", "c"))
    assert save(first, 7, "a by first", "b", "c", title="paper").json()["version"] == 7
    history = client.get(f"{API}/reports/1/versions").json()
    assert [row["editor"] for row in reversed(history)] == [
        *("owner", "first", "second", "first", "second", "owner", "second")
    ]
    assert history[0]["restored_from"] == 2
    assert client.get(f"{API}/reports/1?version=4").json()["blocks"][0]["text"] == "a after the warning"
    assert client.get(f"{API}/reports/1?version=8").status_code == 404
    assert "owner, with edits by first, second" in client.get("/reports/1").text
    assert client.delete(f"{API}/reports/1").status_code == 204


def test_a_version_whose_experiment_is_deleted_is_restored_and_says_so(client):
    client.post(f"{API}/experiments", json={"task": "contour"})
    blocks = [*texts("words"), {"kind": "figure", "name": "success", "experiments": [1]}]
    client.post(f"{API}/reports", json={"title": "draft", "blocks": blocks})
    client.put(f"{API}/reports/1", json={"title": "draft", "version": 1})
    client.post(f"{API}/experiments/1/cancel")
    client.patch(f"{API}/experiments/1", json={"archived": True})
    assert client.delete(f"{API}/experiments/1").status_code == 204
    client.post(f"{API}/reports/1/versions/1/restore")
    assert "There is no experiment 1." in client.get("/reports/1").text
    assert client.put(f"{API}/reports/1", json={"title": "paper", "blocks": blocks, "version": 3}).is_success
    refusal = client.post(f"{API}/reports", json={"title": "new", "blocks": blocks})
    assert refusal.json()["detail"] == "Block 2: there is no experiment 1."


@sqlite_only
def test_the_largest_report_is_saved_but_not_read_from_a_stranger(client):
    report = {"title": "full", "blocks": texts(*["😀" * MAX_TEXT] * MAX_BLOCKS)}
    json_type = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    saved = client.post(f"{API}/reports", content=json.dumps(report), headers=json_type)
    assert saved.json()["blocks"] == report["blocks"]
    # Had this been read, the answer would be that it is no JSON.
    unknown = json_type | {"Authorization": "Bearer wrong"}
    assert client.post(f"{API}/reports", content="{", headers=unknown).status_code == 401


@sqlite_only
def test_a_refusal_is_in_plain_words(client):
    blocks = [*texts("x" * (MAX_TEXT + 1)), {"kind": "table", "name": "paired", "experiments": "1, x"}]
    problems = client.post(f"{API}/reports", json={"title": " ", "blocks": blocks}).json()["detail"]
    assert [problem["msg"] for problem in problems] == [
        "must not be empty",
        "must have at most 50,000 characters",
        "must be a whole number, not 'x'",
    ]


@sqlite_only
def test_deeply_nested_markdown_keeps_its_words_in_comments_and_exports(client):
    nested = {
        "starred": "*" * 2000 + "starred" + "*" * 2000,
        "mixed": "*x ~~y __z " * 300 + "mixed" + " z__ y~~ x*" * 300,
        "quoted": ">" * 100 + " quoted",
        "listed": "- " * 100 + "*_**~~[listed](/queue)~~**_*",
    }
    client.post(f"{API}/experiments", json={"task": "contour"})
    client.post(f"{API}/reports", json={"title": "deep", "blocks": texts(*nested.values())})
    pages = PdfReader(io.BytesIO(client.get(f"{API}/reports/1/export.pdf").content)).pages
    printed = "".join(page.extract_text() for page in pages)
    for word, text in nested.items():
        assert word in printed
        assert word in client.post(f"{API}/experiments/1/comments", json={"body": text}).json()["html"]


def add_and_delete(settings, name):
    """Makes a comment and a report, deletes both, and returns their ids."""
    database = open_database(settings)
    client = TestClient(create_app(settings, database), base_url="http://localhost")
    client.headers.update(person(database, name))
    comment = client.post(f"{API}/experiments/1/comments", json={"body": "gone soon"}).json()["id"]
    report = client.post(f"{API}/reports", json={"title": "gone soon"}).json()["id"]
    assert client.delete(f"{API}/comments/{comment}").is_success
    assert client.delete(f"{API}/reports/{report}").is_success
    assert [row["editor"] for row in client.get(f"{API}/reports/1/versions").json()] == ["owner"]
    database.engine.dispose()
    return comment, report


def test_a_deleted_comment_or_report_keeps_its_id_through_an_upgrade_and_restores(tmp_path, postgres_url):
    source = Settings(home=shutil.copytree(DATA / "homes/0.1.0/home", tmp_path / "old"))
    with closing(sqlite3.connect(source.home / "pacact.db", isolation_level=None)) as old:
        old.execute("DELETE FROM comments")  # The notice of comment 1 stays.
    assert [add_and_delete(source, name) for name in ("first", "second")] == [(2, 2), (3, 3)]
    for number, url in ((4, postgres_url), (5, None)):
        database = open_database(source)
        backup.backup(database, tmp_path / f"{number}.zip")
        database.engine.dispose()
        source = Settings(home=tmp_path / f"restored{number}", database_url=url)
        restoring.restore(source, tmp_path / f"{number}.zip")
        assert add_and_delete(source, f"user{number}") == (number, number)


def test_an_upgrade_on_postgres_passes_over_the_ids_that_notices_still_name(tmp_path, postgres_url):
    with setting_up(Settings(home=tmp_path, database_url=postgres_url)) as (_, session):
        upgrade(session, "0004")
        notify(session, 1, "named you", "/experiments/1#comment-7")
        session.flush()
        upgrade(session)
        assert session.scalar(sql("SELECT nextval('comments_id_seq')")) == 8


@pytest.fixture
def tested(client, database):
    """Experiment 1, finished, with two training seeds and two conditions."""
    evaluation = {
        "episodes": 10,
        "conditions": [{"name": "nominal"}, {"name": "late", "action_delay_steps": 2}],
    }
    spec = {"task": "contour", "methods": ["act", "pac-act"], "seeds": [1, 2], "evaluation": evaluation}
    client.post(f"{API}/experiments", json=spec)
    finish_queued(database)


@sqlite_only
def test_a_block_offers_only_the_settings_that_it_reads_and_says_why_it_is_empty(client, tested):
    def choices(kind, name, **more):
        block = {"kind": kind, "name": name, "experiments": [1], **more}
        offered = client.post(f"{API}/reports/choices", json=block).json()
        return {key: value for key, value in offered.items() if value and key != "has_data"}

    assert choices("figure", "failure-map") == {"seeds": [1, 2], "conditions": ["nominal", "late"]}
    assert choices("figure", "success") == {"conditions": ["nominal", "late"]}
    assert choices("table", "paired") == {"baselines": ["act", "pac-act"]}
    for block, words in [
        ({"kind": "figure", "name": "failure-map", "seed": 9}, "no test with the seed 9. They have: 1, 2."),
        ({"kind": "figure", "name": "success", "condition": "dark"}, "no test with the condition dark"),
        ({"kind": "figure", "name": "success", "panels": [7]}, "none of the panels"),
        ({"kind": "figure", "name": "data-scaling"}, "differ in demos.episodes"),
        ({"kind": "table", "name": "paired", "baseline": "gone"}, "no test with the baseline gone"),
    ]:
        assert words in choices(**block)["reason"]


@sqlite_only
def test_a_damaged_result_empties_its_own_block_alone(client, settings, tested):
    blocks = [*texts("still here"), {"kind": "figure", "name": "force-histogram", "experiments": [1]}]
    client.post(f"{API}/reports", json={"title": "draft", "blocks": blocks})
    for path in settings.home.glob("jobs/**/*.parquet"):
        path.write_bytes(b"cut off")
    page = client.get("/reports/1").text
    assert ("still here" in page, ".parquet" in page, "/figures/1.svg" in page) == (True, True, False)


@sqlite_only
def test_the_pdf_breaks_long_words_draws_emoji_and_has_links_that_work_from_a_file(client, tested):
    word = "Ж" * 200
    wide = "|".join(f"column{index}" for index in range(25)) + "\n" + "|-" * 25
    blocks = texts(
        f"# {word}\n{word}\n\n```\n{word}\n```\n|a|b|\n|-|-|\n|{word}|c|", wide, "✅ [run](/queue)"
    )
    blocks.append({"kind": "table", "name": "paired", "experiments": [1], "caption": word})
    client.post(f"{API}/reports", json={"title": word[:100], "blocks": blocks})
    pages = PdfReader(io.BytesIO(client.get(f"{API}/reports/1/export.pdf").content)).pages
    lines = [line for page in pages for line in page.extract_text().splitlines()]

    assert sum(line.count("Ж") for line in lines) == 1100
    # The narrowest of them, in code, is 4.6 pt wide, and the page's text 505 pt.
    assert max(line.count("Ж") for line in lines) <= 110
    assert [line.split()[0] for line in lines if "column" in line] == ["column0"] * 3
    table = client.get(f"{API}/experiments/1/tables/paired.json").json()
    opening = " ".join(table["texts"][0][-1].split()[:10])
    assert any(line.startswith(opening) for line in lines)
    fonts = [font.get_object() for page in pages for font in page["/Resources"]["/Font"].values()]
    assert any("NotoEmoji" in font["/BaseFont"] for font in fonts)

    links = [note.get_object()["/A"]["/URI"] for page in pages for note in page.annotations or ()]
    assert links == ["http://localhost/queue"]
    assert re.findall(r'href="(.*?)"', client.get(f"{API}/reports/1/export.html").text) == links
