"""The main job in Chromium, from the form to exported figures, against a real server and worker."""

import csv
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import program, serving

NAME = "<b>a_b & 50% $x$ #1 힘"
LABEL = "<i>fast</i> &amp; $x$"
MORE = f"""
methods: [act, {{method: pac-act, label: '{LABEL}'}}]
evaluation:
  conditions: [{{name: nominal}}, {{name: late, action_delay_steps: 2}}]
"""
RUN_MS = 240_000

pytestmark = pytest.mark.xdist_group("browser")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def signed_in(tmp_path_factory):
    path = program("chromium", "chromium-browser", "google-chrome")
    with serving(tmp_path_factory.mktemp("browser") / "home") as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        context = browser.new_context(base_url=server.url)
        first = context.new_page()
        first.goto(server.link)
        expect(first.get_by_text("No experiments yet")).to_be_visible()
        first.close()
        yield context, server
        browser.close()


@pytest.fixture
def page(signed_in):
    context, server = signed_in
    page, problems = context.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "console",
        lambda line: line.type == "error" and "status of 422" not in line.text and problems.append(line),
    )
    page.on("request", lambda request: request.url.startswith(server.url) or problems.append(request.url))
    yield page
    page.close()
    assert problems == []


@pytest.fixture(scope="module")
def experiment(signed_in):
    """Submits the form, cancels and resumes, and watches the run to its end without reloading."""
    page = signed_in[0].new_page()
    page.goto("/experiments/new")
    page.get_by_label("Smoke").check()
    page.get_by_label("Name", exact=True).fill(NAME)
    page.get_by_text("More", exact=True).click()
    page.get_by_label("More of the spec").fill(MORE)
    page.get_by_role("button", name="Start experiment").dblclick()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("h1 .badge")).to_have_text("Cancelled")
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("Histograms appear when")).to_be_visible()
    page.get_by_text("Pretrain act").click()
    expect(page.locator(".stage[open] .log")).to_contain_text("Validation at", timeout=RUN_MS)
    expect(page.locator("h1 .badge")).to_have_text("Succeeded", timeout=RUN_MS)
    expect(page.locator("#learning-curve .js-plotly-plot")).to_have_count(6)
    expect(page.locator("#force-histogram .legend li")).to_have_text(["act", LABEL])
    expect(page.locator(".stage[open] .log")).to_contain_text("Finished")
    address = page.url
    page.close()
    return address


def test_an_error_shows_beside_its_field_with_the_input_kept(page):
    page.goto("/experiments/new")
    page.get_by_label("Seeds").fill("22, 32")
    page.get_by_text("Post-training", exact=True).click()
    expect(page.locator("[name='posttrain.environments']")).to_have_attribute("placeholder", "64")
    page.get_by_label("Smoke").check()
    expect(page.locator("[name='posttrain.environments']")).to_have_attribute("placeholder", "4")
    page.get_by_label("Executed chunk c").fill("17")
    page.keyboard.press("Enter")
    field = page.get_by_label("Executed chunk c")
    expect(field).to_have_accessible_description(re.compile(r"above act.chunk_size \(K = 16\)"))
    expect(field).to_be_focused()
    expect(field).to_have_value("17")
    expect(page.get_by_label("Seeds")).to_have_value("22, 32")
    expect(page.get_by_label("Smoke")).to_be_checked()


def test_the_list_shows_one_experiment_with_its_results_and_the_users_text(page, experiment):
    page.goto("/")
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
    expect(page.locator("#reward-terms .js-plotly-plot")).to_have_count(9)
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
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#clock")).not_to_contain_text("step 100 ")
    assert float(page.locator("#trace .cursor").get_attribute("x1")) > cursor


@pytest.mark.parametrize("width", [360, 1024])
def test_no_page_scrolls_sideways(page, experiment, width):
    page.set_viewport_size({"width": width, "height": 800})
    for address in ("/experiments", "/experiments/new", experiment):
        page.goto(address, wait_until="networkidle")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, address
