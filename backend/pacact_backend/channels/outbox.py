"""Queueing messages for the channels that users have chosen.

A message is queued in the transaction of the event that it tells of, so there is one if and only if the event
happened. The courier sends it later.
"""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.models import Comment, Experiment, OutgoingMessage, State, Subscription, Topic, User
from pacact_backend.experiments.standings import standings
from pacact_engine.analysis.headline import Headline
from pacact_engine.core.wording import counted
from pacact_engine.spec.labels import short_label

_VARIANTS_SHOWN = 5
_EXCERPT_LENGTH = 400


def _listeners(session: Session, topic: Topic, user_ids: Collection[int]) -> dict[int, list[str]]:
    """Return, by channel, the names of those of the users who want to hear of the topic there."""
    query = (
        select(Subscription.channel_id, User.name)
        .join(User)
        .where(Subscription.topic == topic, User.id.in_(user_ids), User.active)
        .order_by(User.name)
    )
    names: dict[int, list[str]] = {}
    for channel_id, name in session.execute(query):
        names.setdefault(channel_id, []).append(name)
    return names


def _excerpt(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _EXCERPT_LENGTH else f"{line[:_EXCERPT_LENGTH]}…"


def _tested_line(line: Headline) -> str:
    episodes = counted(line["episodes"], "episode")
    if line["seeds"] > 1:
        episodes = f"{line['seeds']} × {episodes}"
    figures = [f"{line['success_percent']:.0f}% of {episodes}", f"{line['mean_steps']:.0f} steps"]
    if line["max_peak_force_n"] is not None:
        figures.append(f"{line['max_peak_force_n']:.0f} N peak")
    if line["faults"]:
        figures.append(f"{line['faults']} faulted")
    return f"{short_label(line['variant'])}: {', '.join(figures)}"


def _headline(session: Session, experiment: Experiment) -> list[str]:
    """Return a line for each of the best variants, with the figures that the list of experiments shows."""
    standing = standings(session, [experiment])[experiment.id]
    tested = sorted(standing.headline, key=lambda line: (-line["success_percent"], line["mean_steps"]))
    lines = [_tested_line(line) for line in tested]
    for offline in sorted(standing.offline, key=lambda line: line["l1"]):
        lines.append(f"{short_label(offline['variant'])}: L1 of {offline['l1']:.3f} on held-out episodes")
    if len(lines) > _VARIANTS_SHOWN:
        return [*lines[:_VARIANTS_SHOWN], f"and {len(lines) - _VARIANTS_SHOWN} more"]
    return lines


def queue_end(session: Session, experiment: Experiment, path: str) -> None:
    """Tell its owner's channels that an experiment has finished or failed."""
    has_failed = experiment.state == State.FAILED
    listeners = _listeners(session, Topic.FAILURE if has_failed else Topic.END, [experiment.user_id])
    if not listeners:
        return
    lines = _headline(session, experiment)
    if experiment.error:
        lines.insert(0, _excerpt(experiment.error))
    for channel_id, (owner,) in listeners.items():
        title = f"{experiment.name} (#{experiment.id}, by {owner}) {'failed' if has_failed else 'finished'}"
        session.add(OutgoingMessage(channel_id=channel_id, title=title, body="\n".join(lines), path=path))


def queue_mention(
    session: Session, comment: Comment, author: User, user_ids: Collection[int], path: str
) -> None:
    """Tell the channels of the users whom a comment names. A channel that several of them share hears once."""
    listeners = _listeners(session, Topic.MENTION, user_ids)
    if not listeners:
        return
    experiment = session.get_one(Experiment, comment.experiment_id)
    body = "\n".join([f"“{_excerpt(comment.body)}”", *_headline(session, experiment)])
    for channel_id, names in listeners.items():
        title = f"{author.name} named {', '.join(names)} in a comment on {experiment.name} (#{experiment.id})"
        session.add(OutgoingMessage(channel_id=channel_id, title=title, body=body, path=path))
