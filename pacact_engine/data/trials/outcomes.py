"""How a trial on a real robot can end, and the words that people use for each end."""

import re
import unicodedata
from enum import StrEnum


class Outcome(StrEnum):
    """How a trial ended."""

    SUCCESS = "success"
    """The policy finished the task alone."""
    SUCCESS_WITH_HELP = "success with help"
    """The task was finished, after someone had helped."""
    TIME_OUT = "time-out"
    SAFETY_STOP = "safety stop"
    """The robot, a guard or an emergency button stopped it."""
    MISSING_OBSERVATION = "missing observation"
    """A camera or another input failed."""
    INTERVENTION = "intervention"
    """Someone took over, and the policy did not finish."""
    OTHER_FAILURE = "other failure"
    """It failed in another way, or nobody recorded how."""


_OTHER_WORDS = {
    Outcome.SUCCESS: (
        "succeeded",
        "successful",
        "unaided success",
        "ok",
        "pass",
        "passed",
        "yes",
        "y",
        "true",
    ),
    Outcome.SUCCESS_WITH_HELP: ("success w/ help", "with help", "helped", "assisted", "assisted success"),
    Outcome.TIME_OUT: ("timed out",),
    Outcome.SAFETY_STOP: ("e-stop", "emergency stop", "protective stop"),
    Outcome.MISSING_OBSERVATION: ("missing observations", "missing obs", "no observation"),
    Outcome.INTERVENTION: ("intervened", "human intervention", "takeover"),
    Outcome.OTHER_FAILURE: ("failure", "failed", "fail", "no", "n", "false"),
}
_BITS = {Outcome.SUCCESS: r"1([.,]0+)?", Outcome.OTHER_FAILURE: r"0([.,]0+)?"}


def _plain(text: str) -> str:
    """Drop case and whatever joins words. Other marks stay, so that `success?` is no success."""
    return re.sub(
        r"[\s_\-\u2010-\u2015−()/.,'\u200b\ufeff]", "", unicodedata.normalize("NFKC", text).casefold()
    )


_BY_WORD = {_plain(word): outcome for outcome, words in _OTHER_WORDS.items() for word in (outcome, *words)}


def parse_outcome(text: str) -> Outcome:
    """Read an outcome in any case and spelling. Raise a `ValueError` that lists the outcomes if it is none."""
    for outcome, pattern in _BITS.items():
        if re.fullmatch(pattern, text.strip()):
            return outcome
    if _plain(text) not in _BY_WORD:
        raise ValueError(f"is not one of: {', '.join(Outcome)}")
    return _BY_WORD[_plain(text)]
