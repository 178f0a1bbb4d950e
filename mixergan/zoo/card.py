"""A bundle's model card. Its author may edit all of it except Origin and Scores."""

import re
from collections.abc import Mapping

SCORE_NAMES = {
    "kid": "KID x100",
    "fid": "FID",
    "structure": "Structure change",
    "median_change": "Median pixel change",
}


def new_card(name: str) -> str:
    return f"""\
---
library_name: mixergan
pipeline_tag: image-to-image
---

# {name}

A generator for MixerGAN, a self-hosted service for unpaired image-to-image translation.
"""


def score_table(rows: Mapping[str, Mapping[str, float]]) -> str:
    lines = [["", *SCORE_NAMES.values()], ["---"] * (len(SCORE_NAMES) + 1)]
    lines += [[row, *(f"{scores[key]:.2f}" for key in SCORE_NAMES)] for row, scores in rows.items()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def with_section(card: str, title: str, text: str) -> str:
    section = f"## {title}\n\n{text}\n\n"
    old = re.compile(rf"^## {title}\n.*?(?=^## |\Z)", re.MULTILINE | re.DOTALL)
    card, found = old.subn(lambda _: section, card, count=1)
    return (card if found else f"{card}\n{section}").rstrip() + "\n"
