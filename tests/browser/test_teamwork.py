"""Two users review, compare and write up results in Chromium."""

import re
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader

from pacact_backend.db.database import Database
from pacact_backend.jobs import metrics
from pacact_backend.settings import Settings
from tests.browser.texts import LABEL, NAME, PASSWORD

pytestmark = pytest.mark.xdist_group("browser")
AXE = (Path(__file__).parent / "vendor/axe-core/axe.min.js").read_text()


def download(page, link):
    with page.expect_download(timeout=120_000) as started:
        link.click()
    return started.value.path()


def test_a_comment_on_a_moment_reaches_a_colleague_and_opens_that_moment(page, colleague, experiment):
    colleague.goto("/queue")
    page.goto(experiment)
    page.get_by_label("Episode", exact=True).select_option("1000002")
    expect(page.locator(".outcome").first).to_be_visible()
    page.get_by_label("Control step").fill("30")
    for key in ("Shift+ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    page.get_by_role("button", name="Comment here").click()
    page.keyboard.type(f"@colleague **look** {NAME}")
    page.get_by_role("button", name="Add comment").click()
    expect(page.locator(".comment .markdown")).to_have_text(f"@colleague look {NAME}")

    colleague.locator("#toasts").get_by_role("link", name="owner named you").click()
    expect(colleague.locator("#replay .quoted strong")).to_have_text("look")
    expect(colleague.locator(".comment .edit")).to_have_count(0)
    expect(colleague.locator("#clock")).to_contain_text("step 39 ")
    expect(colleague.get_by_label("Episode", exact=True)).to_have_value("1000002")
    expect(colleague.locator("#scrub")).to_be_in_viewport()
    colleague.get_by_role("button", name="Comment on Contact force").click()
    colleague.keyboard.type("A long tail")
    colleague.keyboard.press("Control+Enter")
    expect(page.get_by_role("link", name="force-histogram")).to_have_attribute(
        "href", re.compile("#force-histogram$")
    )


def test_review_tags_and_archive_show_in_the_list(page, colleague, experiment):
    colleague.goto(experiment)
    colleague.get_by_role("button", name="Accepted").click()
    colleague.get_by_role("button", name="Edit tags").click()
    colleague.get_by_label("Tags, with").fill("<i>Paper, 힘")
    colleague.get_by_role("button", name="Save tags").click()
    expect(colleague.locator(".review .tag")).to_have_text(["<i>paper", "힘"])
    colleague.get_by_role("button", name="Archive").click()
    expect(colleague.get_by_role("button", name="Restore")).to_be_visible()
    page.goto("/experiments")
    page.get_by_label("Tag", exact=True).select_option("힘")
    expect(page.get_by_text("No experiment matches")).to_be_visible()
    page.get_by_label("Archived").check()
    expect(page.locator(".experiments .badge.accepted")).to_be_visible()
    colleague.get_by_role("button", name="Restore").click()
    expect(colleague.get_by_role("button", name="Archive")).to_be_visible()


def test_the_histograms_tail_leads_to_its_episodes_their_cameras_and_a_video(page, experiment, signed_in):
    page.goto(experiment)
    plot = page.locator("#force-histogram .js-plotly-plot").last
    expect(plot.locator(".point path").first).to_be_attached()
    area = plot.locator(".nsewdrag")
    area.click(position={"x": 0.5 * area.bounding_box()["width"], "y": 60}, force=True)
    expect(page).to_have_url(re.compile("/episodes.*min_peak_n=3[2-9]"))
    rows = signed_in[1].api.get("/experiments/1/summary").json()["results"]
    largest = max(
        row["max_peak_force_n"] for row in rows if (row["protocol"], row["condition"]) == ("force", "nominal")
    )
    expect(page.locator("[data-label='Largest peak']").first).to_have_text(f"{largest:.1f} N")
    page.get_by_role("link", name="Replay").first.click()
    expect(page.locator("#scrub")).to_be_in_viewport()
    page.keyboard.press("p")
    expect(page.locator(".readout").last).to_contain_text(f"peak {largest:.1f}")
    page.keyboard.press("c")
    canvas = page.locator(".scene canvas").first
    expect(canvas).to_be_visible(timeout=120_000)
    pictures = set()
    for step in ("1", "200"):
        page.get_by_label("Control step").fill(step)
        pictures.add(canvas.evaluate("canvas => canvas.toDataURL()"))
    assert len(pictures) == 2
    expect(page.locator(".observed h3").first).to_have_text(re.compile(r"before step (19\d|200)$"))
    expect(page.locator(".observed canvas").first).to_be_visible()
    with av.open(download(page, page.get_by_role("button", name="left replay as MP4"))) as video:
        assert (video.streams.video[0].frames, video.streams.video[0].average_rate) == (300, 10)


def test_a_clone_with_a_sweep_previews_its_jobs_waits_in_the_queue_and_is_compared(
    page, colleague, experiment
):
    colleague.goto(experiment)
    colleague.get_by_role("link", name="Clone").click()
    expect(colleague.locator("#preview")).to_contain_text("0 new, 5 reused")
    colleague.get_by_label("Setting to sweep").select_option("posttrain.beta1")
    colleague.get_by_label("Values to sweep").fill("0.3, x")
    expect(colleague.locator("#preview")).to_contain_text("must be a finite number")
    colleague.get_by_label("Values to sweep").fill("0.3, 2")
    expect(colleague.locator("#preview")).to_contain_text("2 new, 5 reused")
    colleague.get_by_label("Device").select_option("gpu")
    colleague.get_by_role("button", name="Start experiment").click()
    expect(colleague.locator("h1 .badge")).to_have_text("Queued")
    page.goto("/queue")
    expect(page.locator("#waiting tbody tr").first).to_contain_text("No GPU worker is running")
    page.get_by_role("button", name="High").click()
    expect(page.get_by_role("button", name="High")).to_have_attribute("aria-pressed", "true")
    page.goto("/experiments")
    for number in (1, 2):
        page.get_by_label(f"Compare #{number}").check()
    page.get_by_role("link", name="Compare 2").click()
    expect(page.locator("#table-settings")).to_contain_text(f"{LABEL}, β1 = 2")
    expect(page.locator("#table-paired")).to_contain_text("The data do not show a difference in success")
    expect(page.locator("#disturbances .heat table")).to_have_count(2)
    expect(page.locator("#disturbances .heat").first.get_by_role("rowheader")).to_have_text(
        ["nominal", "late"]
    )
    colleague.get_by_role("button", name="Cancel").click()


def test_a_figure_goes_into_a_report_that_a_colleague_edits_and_exports(page, colleague, experiment):
    page.goto("/compare?experiments=1")
    page.get_by_role("button", name="Export Success by").click()
    page.get_by_label("Size").select_option("one-column")
    page.get_by_label("Rename act", exact=True).fill(NAME)
    pdf = PdfReader(download(page, page.get_by_role("dialog").get_by_role("link", name="PDF"))).pages[0]
    assert (round(pdf.mediabox.width / 72, 1), NAME in pdf.extract_text()) == (3.4, True)
    page.get_by_role("button", name="Add to report").click()
    page.locator("#toasts").get_by_role("link", name="Added to").click()
    expect(page.locator(".report img")).not_to_have_js_property("naturalWidth", 0)
    colleague.goto("/reports/1/edit")
    colleague.get_by_role("button", name="Add text").click()
    colleague.keyboard.type(NAME)
    colleague.get_by_role("button", name="Save", exact=True).click()
    expect(colleague.locator(".report .markdown")).to_have_text(NAME)
    saved = download(colleague, colleague.get_by_role("link", name="HTML"))
    offline = page.context.browser.new_context(offline=True).new_page()
    offline.set_content(saved.read_text())
    expect(offline.locator(".markdown")).to_have_text(NAME)
    assert offline.locator("img").evaluate("image => image.naturalWidth") > 300
    offline.context.close()


def test_twenty_spikes_in_a_long_curve_that_ends_in_nan_all_show(page, signed_in, experiment, tmp_path):
    server = signed_in[1]
    number = server.submit({"task": "diamond", "methods": ["act"], "device": "gpu"})
    job = server.api.post(f"/experiments/{number}/cancel").json()["jobs"][1]["id"]
    values = np.zeros(100_000)
    values[np.arange(20) * 4800 + 2000], values[-1] = 1, np.nan
    database = Database(Settings(home=server.home))
    with database.write() as session:
        metrics.append(
            session, job, ({"step": i, "values": {"imitation/l1": v}} for i, v in enumerate(values))
        )
    database.engine.dispose()
    page.goto(f"/experiments/{number}")
    expect(page.locator("#learning-curve .legend")).to_contain_text("not finite")
    expect(page.locator("#learning-curve .js-line")).to_be_visible()
    page.locator("#learning-curve .nsewdrag").screenshot(path=tmp_path / "plot.png")
    pixels = np.asarray(Image.open(tmp_path / "plot.png").convert("RGB")).astype(int)
    orange = pixels[len(pixels) // 3, :, 0] - pixels[len(pixels) // 3, :, 2] > 80
    assert (np.diff(orange.astype(int)) == 1).sum() == 20


def test_a_password_signs_in_and_leads_to_the_page_that_was_asked_for(signed_in, colleague_context):
    context = signed_in[0].browser.new_context(base_url=signed_in[1].url)
    page = context.new_page()
    page.goto("/queue")
    page.get_by_label("Name").fill("Colleague")
    page.get_by_label("Password").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("The name or the password is wrong.")
    assert serious_findings(page) == []
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Queue")).to_be_visible()
    page.get_by_role("link", name="colleague").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    context.close()


def serious_findings(page):
    page.evaluate(AXE)
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    return [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")]


@pytest.mark.parametrize(("theme", "width"), [("light", 1024), ("dark", 360)])
def test_no_page_scrolls_sideways_or_has_a_serious_accessibility_finding(
    page, experiment, signed_in, theme, width
):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 800})
    blocks = [
        {"kind": "text", "text": "[A link](/queue)"},
        {"kind": "table", "name": "paired", "experiments": [1]},
    ]
    report = signed_in[1].api.post("/reports", json={"title": NAME, "blocks": blocks}).json()["id"]
    addresses = [
        f"/experiments{end}" for end in ("", "/new?clone=1", "/1", "/1/episodes", "/1/spec", "/1/lineage")
    ]
    addresses += [
        "/compare?experiments=1",
        "/queue",
        "/imports",
        f"/datasets/{signed_in[1].show(1)['jobs'][0]['id']}",
        "/team",
        "/account",
        "/reports",
        f"/reports/{report}",
        f"/reports/{report}/edit",
        f"/reports/{report}/history",
    ]
    problems = {}
    for address in addresses:
        page.goto(address, wait_until="networkidle")
        problems[address] = serious_findings(page) + ["sideways"] * (
            page.evaluate("document.documentElement.scrollWidth") > width
        )
    assert not any(problems.values()), "\n".join(
        f"{address}: {found}" for address, found in problems.items() if found
    )
