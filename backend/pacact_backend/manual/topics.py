"""Which part of the manual explains each page of the dashboard."""

from fnmatch import fnmatchcase

TOPICS = {
    "/experiments": "/help/how-to",
    "/experiments/new": "/help/review#starting-a-study",
    "/experiments/*/episodes": "/help/review#episodes-and-replays",
    "/experiments/*/spec": "/help/review#what-ran",
    "/experiments/*/lineage": "/help/review#what-ran",
    "/experiments/*": "/help/review#reading-the-results",
    "/compare": "/help/review#comparing",
    "/queue": "/help/server#workers",
    "/imports": "/help/importing",
    "/datasets/*": "/help/importing#datasets",
    "/cells/*": "/help/cells",
    "/trials*": "/help/trials",
    "/reports*": "/help/review#reports",
    "/team": "/help/server#accounts",
    "/account": "/help/client",
}
"""By a pattern of the page's path. The first that matches counts."""


def help_for(path: str) -> str:
    """Return the address of a page's help, or of the manual's front page if it has none."""
    return next((topic for pattern, topic in TOPICS.items() if fnmatchcase(path, pattern)), "/help")
