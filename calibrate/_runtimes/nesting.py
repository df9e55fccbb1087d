"""Walks lists, tuples, sets, dicts and JAX's pytrees, in any mixture."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from itertools import islice
from numbers import Number
from typing import Any

from calibrate._model.errors import UsageError

DEEPEST = 64
_GLANCE_WIDTH, _GLANCE_LEAVES = 16, 256
_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, bytearray, memoryview})


def is_plain(value: Any) -> bool:
    """Whether its type alone shows that `value` is no handle, and holds none."""
    kind = type(value)
    return kind in _PLAIN or kind.__module__ == "numpy"


def is_data(value: Any) -> bool:
    """Whether `value` can be ignored among handles, like a model's step count or activation."""
    return is_plain(value) or callable(value) or isinstance(value, (Number, Enum, str))


def leaves(
    value: Any, *, is_whole: Callable[[Any], bool] | None = None, width: int | None = None
) -> Iterator[Any]:
    """The leaves of `value`, from at most `width` items of each container.

    A container that is empty or already visited yields None. One that `is_whole` accepts is a leaf.
    """
    return _Walk(is_whole, width).leaves(value, 0)


class _Walk:
    """A class, since a recursive closure would keep the values alive until a garbage collection."""

    def __init__(self, is_whole: Callable[[Any], bool] | None, width: int | None) -> None:
        self._is_whole, self._width = is_whole, width
        self._entered: dict[int, Any] = {}  # holds each container, so that its id is not reused

    def leaves(self, node: Any, depth: int) -> Iterator[Any]:
        items = None if self._is_whole and self._is_whole(node) else _items(node)
        if items is None:
            yield node
            return
        if depth == DEEPEST:
            raise UsageError(f"The handle's containers are nested over {DEEPEST} deep.")
        first = [] if id(node) in self._entered else list(islice(items, self._width))
        self._entered[id(node)] = node
        for item in first or [None]:
            yield from self.leaves(item, depth + 1)


def glance(value: Any) -> Iterable[Any]:
    """The first few leaves, at a cost that does not grow with the containers."""
    found: list[Any] = []
    with suppress(UsageError):
        found.extend(islice(leaves(value, width=_GLANCE_WIDTH), _GLANCE_LEAVES))
    return found


def _items(node: Any) -> Iterable[Any] | None:
    if isinstance(node, (list, tuple, set, frozenset)):
        return node
    if isinstance(node, dict):
        return node.values()
    tree_util = sys.modules.get("jax.tree_util")
    if tree_util is None or is_plain(node):
        return None
    children: list[Any] = tree_util.tree_leaves(node, is_leaf=lambda each: each is not node)
    return None if len(children) == 1 and children[0] is node else children
