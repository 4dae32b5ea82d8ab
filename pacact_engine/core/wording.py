"""Small pieces of English."""


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in `1 episode` and `1,200 episodes`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
