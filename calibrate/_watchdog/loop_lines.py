"""Which lines of a source file make up a loop.

Python tells an iterator nothing when its loop is left, unless that drops the last reference to it.
So the line that a frame has reached is the only sign of whether it is still inside.
"""

from __future__ import annotations

import ast
import linecache

from calibrate._process.stack import Line


def loop_around(line: Line) -> range | None:
    """The innermost one. Empty where there is none, and None where the source cannot be read."""
    try:
        tree = ast.parse("".join(linecache.getlines(line.file)))
    except (SyntaxError, ValueError, RecursionError):
        return None
    if not tree.body:
        return None
    loops = (each for each in ast.walk(tree) if isinstance(each, (ast.For, ast.While)))
    extents = (range(each.lineno, (each.body[-1].end_lineno or 0) + 1) for each in loops)
    return min((each for each in extents if line.number in each), key=len, default=range(0))
