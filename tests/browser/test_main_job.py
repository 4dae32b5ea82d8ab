"""The main job in Chromium, from the form to exported figures, against a real server and worker."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.browser.texts import LABEL, NAME

pytestmark = pytest.mark.xdist_group("browser")


def test_the_list_shows_one_experiment_with_its_results_and_the_users_text(page, experiment):
    page.goto("/experiments?q=%231")
    expect(page.locator(".experiments .name")).to_have_text([NAME])
    expect(page.locator(".headline").nth(1)).to_contain_text(LABEL)
    expect(page.locator(".headline").nth(1)).to_contain_text("of 3")


def test_the_table_shows_the_summarys_figures(page, experiment, signed_in):
    page.goto(experiment)
    rows = [
        row
        for row in signed_in[1].api.get("/experiments/1/summary").json()["results"]
        if row["protocol"] == "completion"
    ]
    late = [f"{row['max_peak_force_n']:.1f} N" for row in rows if row["condition"] == "late"]
    expect(page.locator("#conditions tbody tr").last.locator("td")).to_contain_text(late)
    for index, row in enumerate(row for row in rows if row["condition"] == "nominal"):
        cells = page.locator("#before-after tbody tr").nth(index).locator("td")
        expect(cells.first).to_contain_text(f"{row['successes']} of 3")
        expect(cells.last).to_have_text(f"{row['max_peak_force_n']:.1f} N")
    expect(page.locator("#before-after .change")).to_contain_text("McNemar")


def test_more_curves_come_on_request_and_zooming_asks_for_that_range(page, experiment):
    page.goto(experiment)
    page.get_by_role("heading", name="Reward terms").click()
    expect(page.locator("#reward-terms .js-plotly-plot")).to_have_count(10)
    plot = page.locator("#learning-curve .nsewdrag").first
    with page.expect_request(re.compile(r"learning-curve\.json\?start=.*&end=")):
        plot.drag_to(
            plot, source_position={"x": 40, "y": 60}, target_position={"x": 160, "y": 62}, steps=4, force=True
        )


def test_every_figure_downloads_in_every_format(page, experiment):
    page.goto(experiment)
    for name in ("learning-curve", "force-histogram", "trajectories"):
        for extension in ("svg", "pdf", "png", "csv"):
            with page.expect_download() as started:
                page.locator(f"#{name}").get_by_role("link", name=extension).click()
            assert started.value.suggested_filename.endswith(f"-{name}.{extension}")
            assert started.value.path().stat().st_size > 2000
        with started.value.path().open(encoding="utf-8-sig") as file:
            assert any(LABEL in row["series"] + row["panel"] for row in csv.DictReader(file))


def test_the_replay_plays_scrubs_and_keeps_its_place_in_the_address(page, experiment, signed_in):
    page.goto(experiment)
    page.get_by_label("Episode", exact=True).select_option("1000001")
    tracks = signed_in[1].api.get("/experiments/1/replay", params={"episode": 1_000_001}).json()["tracks"]
    expect(page.locator(".path line").first).to_have_attribute("x1", str(tracks[0]["path"]["x_mm"][0]))
    page.get_by_label("Control step").fill("100")
    expect(page).to_have_url(re.compile("episode=1000001&step=100"))
    page.reload()
    for index, track in enumerate(tracks):
        side = page.locator(".track").nth(index)
        expect(side.locator(".path line:not(.ahead)")).to_have_count(100)
        assert float(side.locator(".tip").get_attribute("cx")) == track["path"]["x_mm"][99]
        assert float(side.locator(".readout").inner_text().split()[0]) == pytest.approx(
            track["path"]["force_n"][99], abs=0.051
        )
    cursor = float(page.locator("#trace .cursor").get_attribute("x1"))
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator("#clock")).not_to_contain_text("step 100 ")
    assert float(page.locator("#trace .cursor").get_attribute("x1")) > cursor
    # Playing stops between two steps, and the view is built again there.
    page.get_by_role("button", name="Pause", exact=True).click()
    page.get_by_label("Trace of").select_option(label="Off path (mm)")
    expect(page.locator("#clock")).to_have_text(re.compile(r"^step \d+ of"))
    expect(page.locator(".track .action").first).to_have_text(re.compile(r"^action \S+, \S+, \S+"))
    page.get_by_label("Policy on the right").select_option("act")
    expect(page.get_by_label("Policy on the left")).to_have_value(LABEL)
    expect(page.locator(".band").first).to_have_attribute("d", re.compile("^M"), timeout=120_000)
