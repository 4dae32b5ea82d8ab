"""Takes the manual's screenshots of a finished run: `python docs/make_screenshots.py RUN_FOLDER`.

It starts a server with an empty home, uploads the run, and opens its pages in the `chromium` on PATH.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from pacact_backend.client import Client

PACACT = Path(sys.executable).with_name("pacact")
WIDTH_PX = 1200
MARGIN_PX = 12


@contextmanager
def server_with(run: Path) -> Iterator[str]:
    """Yield a sign-in link to a new server, whose first experiment is the run."""
    with tempfile.TemporaryDirectory() as home:
        command = [PACACT, "serve", "--home", home, "--port", "0", "--no-worker"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                link = next(match[0] for line in server.stdout if (match := re.search(r"http://\S+", line)))
                token = subprocess.check_output([PACACT, "token", "create", "--home", home], text=True)
                with Client(link.partition("/sign-in")[0], token.strip()) as client:
                    client.upload(run)
                yield link
            finally:
                server.terminate()


@contextmanager
def signed_in(link: str) -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(
            base_url=link.partition("/sign-in")[0], viewport={"width": WIDTH_PX, "height": 2400}
        )
        page.set_default_timeout(120_000)
        page.goto(link)
        yield page
        browser.close()


def down_to(page: Page, card_id: str) -> bytes:
    """Return the page from its top to the end of a card, once its figures have loaded."""
    card = page.locator(f"#{card_id}")
    card.scroll_into_view_if_needed()
    card.locator(".js-plotly-plot, table").first.wait_for()
    page.wait_for_load_state("networkidle")
    bottom_px = card.evaluate("card => card.getBoundingClientRect().bottom + scrollY")
    return page.screenshot(
        full_page=True, clip={"x": 0, "y": 0, "width": WIDTH_PX, "height": bottom_px + MARGIN_PX}
    )


def export_dialog(page: Page, figure: str) -> bytes:
    """Return a figure's Export dialog, once its preview has loaded."""
    page.locator(f"#{figure} button.export").click()
    preview = page.get_by_alt_text("Preview of the export")
    preview.wait_for()
    preview.evaluate("image => image.decode()")
    return page.locator("#export").screenshot()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "images")
    arguments = parser.parse_args()
    with server_with(arguments.run) as link, signed_in(link) as page:
        page.goto("/experiments/1")
        (arguments.out / "experiment.png").write_bytes(down_to(page, "failures"))
        page.goto("/compare?experiments=1")
        (arguments.out / "compare.png").write_bytes(down_to(page, "success"))
        page.set_viewport_size({"width": WIDTH_PX, "height": 760})
        (arguments.out / "export.png").write_bytes(export_dialog(page, "success"))


if __name__ == "__main__":
    main()
