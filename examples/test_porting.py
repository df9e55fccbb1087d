"""Runs each "after" in docs/porting.md, and its control, as the page prints it."""

import re
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parent.parent / "docs" / "porting.md"
TEXT = PAGE.read_text(encoding="utf-8")

for block in re.finditer(r"^```python\n(?!# Before)(.*?)^```", TEXT, re.M | re.S):
    # The blank lines keep a traceback's line numbers true to the page.
    source = "\n" * TEXT.count("\n", 0, block.start(1)) + block[1]
    exec(compile(source, PAGE, "exec"))

if not getattr(sys, "_is_gil_enabled", lambda: True)():
    pytest.mark.skip(reason="there is no GIL")(globals()["test_a_sum_holds_the_gil"])
