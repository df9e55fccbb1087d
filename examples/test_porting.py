"""Runs each "after" in docs/porting.md, and its control, as the page prints it."""

import re
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "porting.md"
TEXT = PAGE.read_text(encoding="utf-8")

for block in re.finditer(r"^```python\n(?!# Before)(.*?)^```", TEXT, re.M | re.S):
    # The blank lines keep a traceback's line numbers true to the page.
    source = "\n" * TEXT.count("\n", 0, block.start(1)) + block[1]
    exec(compile(source, PAGE, "exec"))
