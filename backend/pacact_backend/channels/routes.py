"""The HTTP API of channels. The server calls whatever is registered here, so only an admin may change it."""

from fastapi import APIRouter, HTTPException, Request
from sqlalchemy import Select, delete, select

from pacact_backend.auth.access import Me
from pacact_backend.channels.courier import deliver
from pacact_backend.channels.schemas import ChannelItem, ChannelSettings, ChosenChannel, Topics
from pacact_backend.channels.sending import Message, service_of
from pacact_backend.db.models import Channel, OutgoingMessage, Subscription, Topic, User
from pacact_backend.web.dependencies import Services, found
from pacact_backend.web.schemas import Id
from pacact_engine.core.errors import Problem, SpecError

admin_router = APIRouter(prefix="/channels", tags=["channels"])
account_router = APIRouter(prefix="/me/channels", tags=["channels"])


@admin_router.get("")
def list_channels(services: Services) -> list[ChannelItem]:
    """List every channel. Addresses are never given out."""
    with services.database.read() as session:
        channels = session.scalars(select(Channel).order_by(Channel.name))
        return [ChannelItem.model_validate(channel) for channel in channels]


@admin_router.post("", status_code=201)
def register_channel(request: Request, services: Services, given: ChannelSettings) -> ChannelItem:
    """Register a channel, or edit the one of that name. Nothing is sent."""
    with services.database.write() as session:
        if given.user_id is not None and session.get(User, given.user_id) is None:
            raise SpecError(Problem("user_id", "is not the id of a user"))
        channel = session.scalar(select(Channel).filter_by(name=given.name))
        if channel is None:
            if not given.address:
                raise SpecError(Problem("address", "is needed for a new channel"))
            channel = Channel(name=given.name, dashboard_url=str(request.base_url).rstrip("/"))
        if given.address:
            channel.address = given.address
            channel.service = service_of(given.address)
            channel.last_tried_at = channel.last_problem = None
        if given.dashboard_url:
            channel.dashboard_url = given.dashboard_url
        if "user_id" in given.model_fields_set:
            channel.user_id = given.user_id
        session.add(channel)
        session.flush()
        if channel.user_id is not None:
            of_others = Subscription.user_id != channel.user_id
            session.execute(delete(Subscription).filter_by(channel_id=channel.id).where(of_others))
        return ChannelItem.model_validate(channel)


@admin_router.post("/{channel_id}/test", status_code=204)
def send_test(services: Services, user: Me, channel_id: Id) -> None:
    """Send a message now, and wait for the service. If it is not sent, the answer is 409 with the reason."""
    with services.database.read() as session:
        channel = found(session, Channel, channel_id)
    message = Message("A test from pacact", f"{user.name} is testing the channel {channel.name}.")
    if problem := deliver(services.database, channel, message, "/account"):
        raise HTTPException(409, problem)


@admin_router.delete("/{channel_id}", status_code=204)
def remove_channel(services: Services, channel_id: Id) -> None:
    """Remove a channel, with its address, everyone's choices for it, and its unsent messages."""
    with services.database.write() as session:
        channel = found(session, Channel, channel_id)
        session.execute(delete(Subscription).filter_by(channel_id=channel_id))
        session.execute(delete(OutgoingMessage).filter_by(channel_id=channel_id))
        session.delete(channel)


def _open_to(user: User) -> Select[Channel]:
    return select(Channel).where(Channel.user_id.is_(None) | (Channel.user_id == user.id))


@account_router.get("")
def own_channels(services: Services, user: Me) -> list[ChosenChannel]:
    """List the channels that you may choose, with what you hear of on each."""
    with services.database.read() as session:
        channels = session.scalars(_open_to(user).order_by(Channel.name)).all()
        subscriptions = session.scalars(select(Subscription).filter_by(user_id=user.id)).all()
    listed = []
    for channel in channels:
        chosen = {row.topic: True for row in subscriptions if row.channel_id == channel.id}
        listed.append(ChosenChannel.model_validate(vars(channel) | {"topics": chosen}))
    return listed


@account_router.put("/{channel_id}", status_code=204)
def choose_topics(services: Services, user: Me, channel_id: Id, given: Topics) -> None:
    """Set what you hear of on a channel. A topic that is left out is off."""
    with services.database.write() as session:
        if session.scalar(_open_to(user).where(Channel.id == channel_id)) is None:
            raise HTTPException(404, f"There is no channel {channel_id} that you may choose.")
        session.execute(delete(Subscription).filter_by(channel_id=channel_id, user_id=user.id))
        for topic in Topic:
            if getattr(given, topic):
                session.add(Subscription(channel_id=channel_id, user_id=user.id, topic=topic))
