"""A bundle's model card. Its author may edit all of it except the Scores section."""

import re
from collections.abc import Mapping

from mixergan.zoo.manifest import Manifest

SCORE_NAMES = {
    "kid": "KID x100",
    "fid": "FID",
    "structure": "Structure change",
    "median_change": "Median pixel change",
}

SCORES_SECTION = re.compile(r"^## Scores\n.*?(?=^## |\Z)", re.MULTILINE | re.DOTALL)


def new_card(name: str, manifest: Manifest, origin: str) -> str:
    height, width = manifest.working_shapes[0]
    return f"""\
---
library_name: mixergan
pipeline_tag: image-to-image
---

# {name}

A `{manifest.architecture.name}` generator for MixerGAN. It works at about {width}x{height} px, and
its edit is carried up to the size of the photo.

## Origin

{origin}

## Scores

Not scored yet: `mixergan evaluate {name} DATA --record` fills this in.
"""


def score_table(rows: Mapping[str, Mapping[str, float]]) -> str:
    lines = [["", *SCORE_NAMES.values()], ["---"] * (len(SCORE_NAMES) + 1)]
    lines += [[row, *(f"{scores[key]:.2f}" for key in SCORE_NAMES)] for row, scores in rows.items()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def with_scores(card: str, text: str) -> str:
    section = f"## Scores\n\n{text}\n\n"
    card, found = SCORES_SECTION.subn(lambda _: section, card, count=1)
    return (card if found else f"{card}\n{section}").rstrip() + "\n"
