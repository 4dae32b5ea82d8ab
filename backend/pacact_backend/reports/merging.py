"""Joining two edits of one report, block by block.

Blocks have no ids, so each edit is first matched with the version that it started from. A wrong match can
only misplace a block or cause a conflict: whatever either side wrote is in the result, or is named as a conflict.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import product
from typing import TypeVar

from pacact_backend.reports.schemas import Block, Content, TextBlock

Key = int | tuple[str, int]
"""A block's index in the base. For a new block, its content and how many such came before it."""
Value = TypeVar("Value")

_COMPARED_CHARACTERS = 2000
_ALIKE = 0.4
"""Unrelated paragraphs share far fewer of their words."""


@dataclass(frozen=True)
class Merged:
    content: Content
    """Where both sides changed the same thing, it holds mine."""
    conflicts: list[str]
    """Those things, in words, such as "block 3"."""


def _fingerprint(block: Block) -> str:
    return json.dumps(block.model_dump(mode="json"), sort_keys=True)


def _words(block: Block) -> set[str]:
    if isinstance(block, TextBlock):
        return set(re.findall(r"\w+", block.text[:_COMPARED_CHARACTERS]))
    return {block.name, *map(str, block.experiments), *block.caption.split()}


def _likeness(first: set[str], second: set[str]) -> float:
    """The share of their words that two blocks have in common."""
    return len(first & second) / max(len(first | second), 1)


def _origins(base: list[Block], edit: list[Block]) -> dict[int, int]:
    """For each index in the edit, the index in the base of the block that it was. New blocks have none."""
    origins: dict[int, int] = {}
    taken: set[int] = set()

    def match(pairs: Iterable[tuple[int, int]]) -> None:
        for old, new in pairs:
            if old not in taken and new not in origins and base[old].kind == edit[new].kind:
                origins[new] = old
                taken.add(old)

    # Blocks that are unchanged: in their places, then anywhere.
    before, after = list(map(_fingerprint, base)), list(map(_fingerprint, edit))
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    for old_start, new_start, length in matcher.get_matching_blocks():
        match((old_start + offset, new_start + offset) for offset in range(length))
    pairs = list(product(range(len(base)), range(len(edit))))
    match((old, new) for old, new in pairs if before[old] == after[new])

    # Blocks that were edited, the most alike first.
    old_words, new_words = list(map(_words, base)), list(map(_words, edit))
    likeness = {
        (old, new): _likeness(old_words[old], new_words[new])
        for old, new in pairs
        if old not in taken and new not in origins
    }
    alike = [pair for pair in likeness if likeness[pair] >= _ALIKE]
    match(sorted(alike, key=lambda pair: -likeness[pair]))

    # Blocks that were rewritten where they stood.
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        match(product(range(old_start, old_end), range(new_start, new_end)))
    return origins


def _keyed(base: list[Block], edit: list[Block]) -> dict[Key, Block]:
    """A new block that both sides added gets one key, so a save that is sent twice adds it once."""
    origins = _origins(base, edit)
    added = Counter[str]()
    keyed: dict[Key, Block] = {}
    for index, block in enumerate(edit):
        if index in origins:
            keyed[origins[index]] = block
        else:
            fingerprint = _fingerprint(block)
            keyed[fingerprint, added[fingerprint]] = block
            added[fingerprint] += 1
    return keyed


def _pick(base: Value, mine: Value, theirs: Value) -> tuple[Value, bool]:
    """The side that changed, and whether the two changed it in different ways."""
    if mine == base:
        return theirs, False
    return mine, theirs not in (base, mine)


def _order(mine: list[Key], theirs: list[Key]) -> tuple[list[Key], bool]:
    """Every key, in the order of the side that moved blocks, and whether the two moved them in different ways."""
    my_order = [key for key in mine if isinstance(key, int) and key in theirs]
    their_order = [key for key in theirs if isinstance(key, int) and key in mine]
    base_order = sorted(my_order)
    _, conflict = _pick(base_order, my_order, their_order)
    order, others = (list(theirs), mine) if my_order == base_order else (list(mine), theirs)
    place = 0
    for key in others:
        if key not in order:
            while place < len(order) and order[place] not in others:
                place += 1
            order.insert(place, key)
        place = order.index(key) + 1
    return order, conflict


def merge(base: Content, mine: Content, theirs: Content) -> Merged:
    """Apply both sides' changes to the base. Blocks are named by their place in mine, counted from 1."""
    conflicts = []
    title, conflict = _pick(base.title, mine.title, theirs.title)
    if conflict:
        conflicts.append("the title")

    original: dict[Key, Block] = dict(enumerate(base.blocks))
    my_blocks = _keyed(base.blocks, mine.blocks)
    their_blocks = _keyed(base.blocks, theirs.blocks)
    order, conflict = _order(list(my_blocks), list(their_blocks))
    if conflict:
        conflicts.append("the order of the blocks")

    blocks = []
    for key in order:
        block, conflict = _pick(original.get(key), my_blocks.get(key), their_blocks.get(key))
        if block is not None:
            blocks.append(block)
        if conflict and block is None:
            conflicts.append("a block that you removed")
        elif conflict:
            conflicts.append(f"block {list(my_blocks).index(key) + 1}")
    return Merged(Content(title, blocks), list(dict.fromkeys(conflicts)))
