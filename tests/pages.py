"""The code in the manual's pages."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]


def code_blocks(page):
    pattern = r"^\.\. code-block:: python\n((?:\n| +.*\n)+)"
    return list(map(textwrap.dedent, re.findall(pattern, page.read_text(), re.M)))
