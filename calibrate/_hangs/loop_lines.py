"""Which lines of the user's code make up a loop.

Python tells an iterator nothing when its loop is left, unless that drops the last reference to it.
So the line that a frame has reached is the only sign of whether it is still inside.
"""

from __future__ import annotations

import ast
import dis
import linecache
from contextlib import suppress
from types import CodeType


def loop_around(code: CodeType, line: int) -> range:
    """The lines of the innermost loop around `line`. Empty if there is none."""
    extents = _in_the_source(code.co_filename) or _in_the_bytecode(code)
    return min((each for each in extents if line in each), key=len, default=range(0))


def _in_the_source(file: str) -> list[range]:
    with suppress(SyntaxError, ValueError, RecursionError):
        tree = ast.parse("".join(linecache.getlines(file)))
        loops = (each for each in ast.walk(tree) if isinstance(each, (ast.For, ast.While)))
        return [range(each.lineno, (each.body[-1].end_lineno or 0) + 1) for each in loops]
    return []


def _in_the_bytecode(code: CodeType) -> list[range]:
    """Each `for` loop's lines, without source (`python -c`). May miss a final `except` in one."""
    starts = [(offset, line) for offset, line in dis.findlinestarts(code) if line]
    extents = []
    for loop in dis.get_instructions(code):
        if loop.opname == "FOR_ITER":
            head = [line for offset, line in starts if offset <= loop.offset][-1]
            body = [line for offset, line in starts if loop.offset < offset < loop.argval]
            extents.append(range(head, max([head, *body]) + 1))
    return extents
