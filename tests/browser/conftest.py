"""A real server and worker, Chromium, two users, and one experiment that the tests share."""

import re
from contextlib import ExitStack, closing, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.lab import running_lab
from tests.browser.texts import LABEL, NAME, PASSWORD
from tests.servers import program, serving

MORE = """
evaluation:
  conditions: [{name: nominal}, {name: late, action_delay_steps: 2}]
"""
RUN_MS = 240_000

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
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


@contextmanager
def watched(context, server):
    """A page whose errors, and requests to any other server, fail the test."""
    page, problems = context.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "console",
        lambda line: (
            line.type == "error"
            and not re.search("status of 4(01|09|22)", line.text)
            and problems.append(line)
        ),
    )
    page.on(
        "request",
        lambda request: request.url.startswith((server.url, "data:")) or problems.append(request.url),
    )
    yield page
    page.close()
    assert problems == []


@pytest.fixture
def page(signed_in):
    with watched(*signed_in) as page:
        yield page


@pytest.fixture(scope="session")
def colleague_context(signed_in):
    """A second user, invited by the first."""
    context, server = signed_in
    with watched(context, server) as page:
        page.goto("/team")
        page.get_by_role("button", name="Create invitation").click()
        link = page.get_by_label("Copy this now").input_value()
    theirs = context.browser.new_context(base_url=server.url)
    with watched(theirs, server) as page:
        page.goto(link)
        page.get_by_label("Name").fill("colleague")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Create account").click()
        expect(page.locator(".me")).to_have_text("colleague")
    return theirs


@pytest.fixture
def colleague(signed_in, colleague_context):
    with watched(colleague_context, signed_in[1]) as page:
        yield page


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("lab") / "home") as lab:
        yield lab


@pytest.fixture
def browser_of(signed_in, lab):
    """Gives a page in a new browser, in which a user has signed in."""
    with ExitStack() as stack:

        def open_page(user_id):
            context = stack.enter_context(closing(signed_in[0].browser.new_context(base_url=lab.url)))
            context.request.get(lab.link(user_id), max_redirects=0)
            return stack.enter_context(watched(context, lab))

        yield open_page


@pytest.fixture(scope="session")
def experiment(signed_in):
    """Submits the form, cancels and resumes, and watches the run to its end without reloading."""
    page = signed_in[0].new_page()
    page.goto("/experiments/new")
    page.get_by_label("Smoke").check()
    page.get_by_label("Name", exact=True).fill(NAME)
    page.get_by_role("checkbox", name="PAC-ACT+ Our best").uncheck()
    page.get_by_role("group", name="Variant 2").get_by_label("Label").fill(LABEL)
    page.get_by_text("More", exact=True).click()
    page.get_by_label("More of the spec").fill(MORE)
    page.get_by_role("button", name="Start experiment").dblclick()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("h1 .badge")).to_have_text("Cancelled")
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("Histograms appear when")).to_be_visible()
    page.get_by_text("Pretrain act").click()
    expect(page.locator(".stage[open] .log")).to_contain_text("Validation at", timeout=RUN_MS)
    expect(page.get_by_label("Episodes to replay")).to_have_value("validation")
    expect(page.locator(".track select").first).to_contain_text("Pretrain act at 30")
    expect(page.locator("h1 .badge")).to_have_text("Finished", timeout=RUN_MS)
    expect(page.locator("#verdict .badge")).to_have_text("Mostly fails")
    expect(page.locator("#toasts")).to_contain_text(f"{NAME} succeeded")
    expect(page.locator("#learning-curve .js-plotly-plot")).to_have_count(6)
    expect(page.locator("#force-histogram .legend li")).to_have_text(["act", LABEL])
    expect(page.locator(".stage[open] .log")).to_contain_text("Finished")
    address = page.url
    page.close()
    return address
