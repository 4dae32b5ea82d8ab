"""An experiment's review status. It stands apart from the tables, which the client must not have to load."""

from enum import StrEnum


class Review(StrEnum):
    NEEDED = "needs-review"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
