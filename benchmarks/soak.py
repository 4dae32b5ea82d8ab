"""Holds many live pages open while two jobs run, and prints failures, latency and the web process's memory.

Usage: python benchmarks/soak.py [--pages 50] [--minutes 10]. One page is in Chromium. The others
are clients that repeat a live page's requests at its intervals, since fifty browsers would starve the server.
"""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.samples import PACACT
from tests.servers import Process, Server, client, serving, wait_for

POLL_S = 2
SPEC = {"task": "contour", "preset": "smoke", "seeds": list(range(12)), "pretrain": {"updates": 6000}}
"""Enough to keep two workers busy, with curves, validations and results arriving all along."""


def watch(server: Server, until: float, answers: list[tuple[object, float]]) -> None:
    """An experiment's page: its status and curves every two seconds, notices every five, comments every ten."""
    with client(server.url, server.api.headers["Authorization"].split()[1]) as api:
        every = {f"{server.url}/experiments/1/live": 1, "/experiments/1/figures/learning-curve.json": 1}
        every |= {"/me/notices": 2, f"{server.url}/experiments/1/comments": 5}
        time.sleep(random.uniform(0, POLL_S))
        turn = 0
        while (started := time.monotonic()) < until:
            for address in (address for address, turns in every.items() if turn % turns == 0):
                asked = time.monotonic()
                try:
                    status: object = api.get(address).status_code
                except Exception as error:
                    status = repr(error)
                answers.append((status, time.monotonic() - asked))
            turn += 1
            time.sleep(max(0, started + POLL_S - time.monotonic()))


def running(server: Server) -> int:
    return sum(len(worker["jobs"]) for worker in server.api.get("/queue").json()["workers"])


def soak(pages: int, minutes: int, home: Path) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    with (
        serving(home) as server,
        Process([PACACT, "worker", "--home", home]),
        sync_playwright() as playwright,
    ):
        server.submit(SPEC)
        wait_for(lambda: running(server) == 2, "two jobs", 900)
        answers: list[tuple[object, float]] = []
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        ).new_page()
        page.goto(server.link)
        page.goto(f"{server.url}/experiments/1")
        page.on("response", lambda response: response.status >= 500 and answers.append((response.status, 0)))
        until = time.monotonic() + 60 * minutes
        clients = [threading.Thread(target=watch, args=(server, until, answers)) for _ in range(pages - 1)]
        for one in clients:
            one.start()
        print(
            "| Minute | Jobs running | Requests | Failed | Median, ms | P99, ms | Web process, MB |",
            flush=True,
        )
        for minute in range(1, minutes + 1):
            page.wait_for_timeout(60_000)
            done, answers[:] = answers[:], []
            cuts = statistics.quantiles([1e3 * seconds for _, seconds in done], n=100)
            failed = [status for status, _ in done if status != 200]
            memory = psutil.Process(server.process.pid).memory_info().rss / 1e6
            cells = [
                minute,
                running(server),
                len(done),
                failed[:3] or 0,
                round(cuts[49]),
                round(cuts[98]),
                round(memory),
            ]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
        for one in clients:
            one.join()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=50)
    parser.add_argument("--minutes", type=int, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        soak(arguments.pages, arguments.minutes, Path(scratch, "home"))
