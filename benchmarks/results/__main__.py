"""Run the specs of the results page, and write its tables and the README's: python -m benchmarks.results

With folders, nothing is run: the tables are written from the runs that lie in them, at any depth.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.results import blocks
from benchmarks.results.running import ROOT, commit_folder, run_specs
from benchmarks.results.studies import read_studies
from pacact_engine.core.errors import PacactError

PAGES = (ROOT / "docs/results.md", ROOT / "README.md")
EXAMPLES = ROOT / "examples"


def main(folders: list[Path]) -> int:
    """Return the exit status, which is 1 if a run failed. The tables then say what is missing."""
    names = blocks.spec_names(page.read_text() for page in PAGES)
    specs = [EXAMPLES / f"{name}.yaml" for name in names]
    failed: list[Path] = []
    if not folders:
        folders = [commit_folder()]
        failed = run_specs(specs, folders[0])
    studies = read_studies(specs, folders)
    texts = {page: blocks.rewritten(page.read_text(), studies) for page in PAGES}
    for page, text in texts.items():
        page.write_text(text)
        print(f"Wrote the tables of {page.relative_to(ROOT)}. Check that its prose still holds.")
    for study in studies.values():
        for gap in study.gaps():
            print(gap)
    return 1 if failed else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folders", nargs="*", type=Path, help="Folders of `pacact run`, or folders that hold some."
    )
    try:
        sys.exit(main(parser.parse_args().folders))
    except PacactError as error:
        sys.exit(str(error))
