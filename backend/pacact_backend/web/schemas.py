"""Types that the API's bodies and answers share."""

import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Item(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Created(BaseModel):
    id: int


def folded(text: str) -> str:
    """For matching, whatever the case, and however a keyboard composed the letters."""
    return unicodedata.normalize("NFKC", text).casefold()


def _storable(text: str) -> str:
    if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", text):
        raise ValueError("must not hold control characters")
    return text.replace("\r\n", "\n")


MAX_TEXT = 50_000
Text = Annotated[str, StringConstraints(max_length=MAX_TEXT), AfterValidator(_storable)]
Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=300), AfterValidator(_storable)]
Id = Annotated[int, Field(ge=0, lt=2**31)]
