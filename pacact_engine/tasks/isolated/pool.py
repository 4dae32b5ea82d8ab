"""The child processes of one task: sharing its episodes among them, and carrying on when one is lost."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.core.hardware import thread_count
from pacact_engine.isolation.child import Child, ChildError, ChildLostError
from pacact_engine.spec.task_info import Isolation
from pacact_engine.tasks.isolated.host import Columns, Host, Replay

log = logging.getLogger(__name__)

_CONTINUING = ("step", "demonstrate")
"""The methods of a host that need an episode to stand where it stood."""
_TIMEOUT_SHARE_PER_EPISODE = 0.1


class History:
    """All that is needed to play a batch's episodes again."""

    def __init__(self, count: int, horizon: int, action_size: int) -> None:
        self.seeds = np.zeros(count, np.int64)
        self.age = np.zeros(count, np.int64)
        self.actions = np.zeros((count, horizon, action_size))
        self.is_scripted = np.zeros(count, bool)

    def restart(self, ids: Array, seeds: Array) -> None:
        """Note that new episodes begin."""
        self.seeds[ids] = seeds
        self.age[ids] = 0
        self.is_scripted[ids] = False

    def add(self, ids: Array, actions: Array) -> None:
        """Note one executed control step."""
        self.actions[ids, self.age[ids]] = actions
        self.age[ids] += 1

    def replay(self, index: int) -> Replay:
        """Return one episode so far."""
        actions = self.actions[index, : self.age[index]]
        return int(index), int(self.seeds[index]), actions, bool(self.is_scripted[index])


class Answer(NamedTuple):
    """What one child said of some of the episodes that were asked for."""

    rows: Array
    """Their places among the ids of the question."""
    columns: Columns


class Pool:
    """One child for each of the job's cores. Episode i lives in child i modulo their number.

    When a child crashes or hangs, a new one plays its episodes again, one by one. So only an episode that brings
    the simulator down by itself is lost, and no result depends on the number of cores.
    """

    def __init__(self, isolation: Isolation, history: History) -> None:
        count = len(history.seeds)
        self._isolation = isolation
        self._history = history
        self._size = min(thread_count(), count)
        self._owners = np.arange(count) % self._size
        self._children: dict[int, Child] = {}
        self._is_stale = np.ones(count, bool)
        """The episodes that no child holds as the history has them."""
        self.last_loss = ""
        for owner in range(self._size):
            self._child(owner)

    def forget(self) -> None:
        """Play every episode again before it next goes on, since the history has been replaced."""
        self._is_stale[:] = True

    def _child(self, owner: int) -> Child:
        if owner not in self._children:
            simulator = self._isolation.simulator
            self._children[owner] = Child(
                self._isolation.environment,
                f"{Host.__module__}:{Host.__name__}",
                {"simulator": simulator},
                threads=thread_count() // self._size,
                lend=[simulator],
            )
        return self._children[owner]

    def _drop(self, owner: int) -> None:
        self._children.pop(owner).close()
        self._is_stale[self._owners == owner] = True

    def _timeout_s(self, episodes: int) -> float:
        return self._isolation.timeout_s * (1 + _TIMEOUT_SHARE_PER_EPISODE * (episodes - 1))

    def _begin(self, owner: int, method: str, rows: Array, question: Columns) -> None:
        arguments: dict[str, Any] = {name: values[rows] for name, values in question.items()}
        ids = arguments["ids"]
        if method in _CONTINUING:
            arguments["replays"] = [self._history.replay(index) for index in ids[self._is_stale[ids]]]
        if method != "draw":
            self._is_stale[ids] = False
        child = self._child(owner)
        try:
            child.wait_until_built()
        except ChildLostError as error:
            raise PacactError(f"The simulator could not be started. {error}") from None
        child.begin(method, arguments, timeout_s=self._timeout_s(len(rows)))

    def _note_loss(self, owner: int, error: ChildLostError) -> None:
        log.warning("%s Its episodes are played again in a new one.", error)
        self.last_loss = str(error)
        self._drop(owner)

    def _round(self, method: str, shares: dict[int, Array], question: Columns) -> dict[int, Answer]:
        """Ask some children at once, each of its own rows. Those that are lost give no answer."""
        begun, answers = [], {}
        for owner, rows in shares.items():
            try:
                self._begin(owner, method, rows, question)
                begun.append(owner)
            except ChildLostError as error:
                self._note_loss(owner, error)
        for owner in begun:
            try:
                columns = self._children[owner].result(timeout_s=self._timeout_s(len(shares[owner])))
                answers[owner] = Answer(shares[owner], columns)
            except ChildLostError as error:
                self._note_loss(owner, error)
        return answers

    def _answers(self, method: str, question: Columns) -> Iterator[Answer]:
        owners = self._owners[question["ids"]]
        shares = {owner: np.flatnonzero(owners == owner) for owner in np.unique(owners).tolist()}
        answers = self._round(method, shares, question)
        yield from answers.values()
        for owner in sorted(shares.keys() - answers.keys()):
            for row in shares[owner]:
                yield from self._round(method, {owner: np.array([row])}, question).values()

    def ask(self, method: str, ids: Array, **arguments: Array) -> list[Answer]:
        """Call a method of the hosts. An episode that is in none of the answers has brought its child down."""
        try:
            return list(self._answers(method, {"ids": ids, **arguments}))
        except ChildError:
            # The other children's answers are still on their way, and would be taken for those of a later call.
            for owner in list(self._children):
                self._drop(owner)
            raise
