"""People, their secrets and their notices, as the API shows them."""

import re
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from pacact_backend.db.models import Role
from pacact_backend.web.markdown import NAME
from pacact_backend.web.schemas import Body, Item, Line, folded
from pacact_engine.spec.fields import Label

MIN_PASSWORD = 10


def _name(text: str) -> str:
    if not re.fullmatch(NAME, text):
        raise ValueError("must be up to 40 letters and digits, with . _ or - between them, and no spaces")
    return text


AnyName = Annotated[Line, AfterValidator(folded)]
AnyPassword = Annotated[str, StringConstraints(max_length=1000)]
NewPassword = Annotated[AnyPassword, StringConstraints(min_length=MIN_PASSWORD)]


class SigningIn(Body):
    name: AnyName
    password: AnyPassword


class Joining(Body):
    code: Line
    name: Annotated[AnyName, AfterValidator(_name)]
    password: NewPassword


class PasswordChange(Body):
    current: AnyPassword = ""
    new: NewPassword


class UserItem(Item):
    id: int
    name: str
    role: Role
    active: bool


class UserChange(Body):
    role: Role | None = None
    active: bool | None = None


class NewToken(Body):
    label: Label


class NewInvitation(Body):
    role: Role = Role.MEMBER


class SecretItem(Item):
    """A token or an invitation, without its secret. An invitation's label is its role."""

    id: str
    label: str
    created_at: datetime
    expires_at: datetime | None


class NewSecret(Item):
    id: str
    secret: str
    """The token, or the invitation's link. It is not shown again."""


class NoticeItem(Item):
    id: int
    text: str
    url: str
    created_at: datetime
    read: bool
