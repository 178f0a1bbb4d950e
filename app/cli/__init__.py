"""The `mixergan` command. Heavy imports wait until a subcommand needs them."""

import argparse
import logging
import sys
from collections.abc import Sequence

from mixergan import __version__
from mixergan.errors import MixerGANError

from . import serving, training, translate, zoo

TRAIN_EXTRA = {"torch", "timm", "onnx", "onnxscript", "safetensors", "tensorboard", "transformers"}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mixergan", description="Unpaired image-to-image translation."
    )
    parser.add_argument("--version", action="version", version=f"mixergan {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (serving, translate, zoo, training):
        group.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mixergan").setLevel(logging.INFO)
    try:
        return args.run(args) or 0
    except KeyboardInterrupt:
        return 130
    except (MixerGANError, OSError) as error:
        message = str(error)
    except ModuleNotFoundError as error:
        if error.name not in TRAIN_EXTRA:
            raise
        message = f'This command needs {error.name}. In the checkout, run: pip install ".[train]"'
    print(f"mixergan: {message}", file=sys.stderr)
    return 1
