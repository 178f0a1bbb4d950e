"""The subcommands that need torch: train, export, import, evaluate and mixing-tables."""

import json
import math
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from mixergan.errors import OptionError
from mixergan.training.recipe import RECIPES, Recipe, make_recipe
from mixergan.zoo.manifest import STAGES

from .arguments import MODEL_HELP, Commands, add_command, add_device, add_replace_bundled

DIRECTIONS = ["AtoB", "BtoA"]

# Flags that size the generator. Those that change the recipe follow from its fields.
SIZE_FLAGS = {
    "depth": "Mixer or residual blocks",
    "width": "channels in those blocks (paper, cyclegan)",
    "patch_size": "the side of a token (paper)",
}
RECIPE_FLAGS = [name for name, field in Recipe.model_fields.items() if field.description]


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def loss_weight(text: str) -> tuple[str, float]:
    name, _, weight = text.partition("=")
    return name, float(weight)


def add_recipe_flags(parser: ArgumentParser) -> None:
    for name in RECIPE_FLAGS:
        field = Recipe.model_fields[name]
        kind: Any = field.annotation
        about = field.description
        if kind is bool:
            parser.add_argument(flag(name), action="store_true", default=None, help=about)
        elif get_origin(kind) is Literal:
            parser.add_argument(flag(name), choices=get_args(kind), help=about)
        else:
            parser.add_argument(flag(name), type=(*get_args(kind), kind)[0], help=about)
    for name, about in SIZE_FLAGS.items():
        parser.add_argument(flag(name), type=int, help=about)
    parser.add_argument(
        "--loss",
        type=loss_weight,
        action="append",
        default=[],
        metavar="NAME=WEIGHT",
        help="change a loss's weight",
    )


def add_data(parser: ArgumentParser, split: str) -> None:
    about = f"a folder that holds {split}A and {split}B, or two folders of pictures"
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA", help=about)


def add_destination(parser: ArgumentParser) -> None:
    parser.add_argument("--name", required=True, help="the model's name in the zoo")
    parser.add_argument("--zoo", type=Path, help="the folder to write it in; default: your zoo")
    add_replace_bundled(parser)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "train", train)
    add_data(parser, "train")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run's folder")
    parser.add_argument("--recipe", choices=RECIPES, default="fast")
    parser.add_argument("--from", dest="base", metavar="MODEL", help=f"fine-tune {MODEL_HELP}")
    parser.add_argument(
        "--others", type=Path, metavar="FOLDER", help="pictures with no subject, for the finder"
    )
    parser.add_argument(
        "--stage", action="append", choices=STAGES, help="train only this network; default: all"
    )
    parser.add_argument(
        "--reverse",
        metavar="MODEL",
        help="a model for the opposite direction, to learn from",
    )
    add_recipe_flags(parser)
    add_device(parser)

    parser = add_command(commands, "export", export)
    parser.add_argument("folder", type=Path, metavar="RUN")
    add_destination(parser)
    parser.add_argument("--direction", choices=DIRECTIONS, help="default: the run's")
    parser.add_argument("--checkpoint", choices=["best", "last"], default="best")
    parser.add_argument(
        "--mix", metavar="MODEL", help="the model that the run was trained --from, to mix back in"
    )
    parser.add_argument(
        "--mix-share", type=float, metavar="SHARE", help="that model's share; default: 0.5"
    )

    parser = add_command(commands, "import", import_)
    parser.add_argument("file", type=Path, metavar="FILE", help="a checkpoint, or a .onnx file")
    add_destination(parser)
    parser.add_argument("--image-size", type=int, help="the size it was trained at; default: 256")
    parser.add_argument(
        "--picture-statistics",
        action="store_true",
        help="make batch norms use each picture's statistics, as pix2pix's test.py does",
    )
    for name, about in (
        ("--input-range", "the numbers that an ONNX file takes, such as -1 1, 0 1 or 0 255"),
        ("--output-range", "the numbers that it gives; default: the same"),
    ):
        parser.add_argument(name, type=float, nargs=2, metavar=("BLACK", "WHITE"), help=about)

    parser = add_command(commands, "evaluate", evaluate)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    add_data(parser, "test")
    parser.add_argument(
        "--direction", choices=DIRECTIONS, help="default: the model's, for one DATA"
    )
    parser.add_argument(
        "--others", type=Path, metavar="FOLDER", help="pictures that it should leave alone"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    parser.add_argument("--sheet", type=Path, help="default: MIXERGAN_HOME/sheets/MODEL.jpg")
    parser.add_argument("--inception-weights", type=Path, help="pytorch-fid's weights file")
    parser.add_argument("--record", action="store_true", help="put the scores in the bundle")
    add_device(parser)

    add_command(commands, "mixing-tables", mixing_tables)


def train(args: Namespace) -> None:
    """Train a model on two folders of pictures. The same command again resumes."""
    from mixergan.settings import load_settings
    from mixergan.training import loop
    from mixergan.training.data.domain import find_domains
    from mixergan.zoo.registry import Registry

    settings = load_settings(device=args.device)
    folders = find_domains(args.data, "train")
    locate = Registry(settings).locate
    base, reverse = (locate(model) if model else None for model in (args.base, args.reverse))
    given = {field: getattr(args, field) for field in (*RECIPE_FLAGS, *SIZE_FLAGS)}
    changes = {field: value for field, value in given.items() if value is not None}
    if base and len(args.data) == 1:  # the same folders, the same way round
        changes.setdefault("direction", base.manifest.recipe.get("direction", "AtoB"))
    recipe = make_recipe(
        args.recipe, base=base, reverse=reverse, loss_weights=dict(args.loss), **changes
    )

    # The command goes into the model card, which may be published: so names, and no paths.
    words = ["mixergan", "train", *(path.resolve().name for path in args.data)]
    words += ["--others", args.others.resolve().name] if args.others else []
    words += ["--out", "RUN", "--recipe", args.recipe, *(["--from", base.name] if base else [])]
    words += ["--reverse", reverse.name] if reverse else []
    for field, value in changes.items():
        words += [flag(field)] if value is True else [flag(field), str(value)]
    words += [f"--loss={name}={weight:g}" for name, weight in args.loss]
    loop.train(
        folders,
        args.out,
        recipe,
        others=args.others,
        base=base,
        reverse=reverse,
        stages=args.stage or STAGES,
        device=settings.device,
        command=shlex.join(words),
    )
    if not args.stage:
        print(f"Done. To serve it: mixergan export {shlex.quote(str(args.out))} --name NAME")


def destination(args: Namespace) -> Path:
    from mixergan.settings import load_settings
    from mixergan.zoo.bundle import check_name
    from mixergan.zoo.changes import prepare_folder
    from mixergan.zoo.registry import Registry

    registry = Registry(load_settings())
    if args.zoo and args.zoo.resolve() != registry.user_folder.resolve():
        return args.zoo / check_name(args.name)
    return prepare_folder(registry, args.name, replace_bundled=args.replace_bundled)


def export(args: Namespace) -> None:
    """Turn a run into a model in your zoo, ready to serve."""
    from mixergan.settings import load_settings
    from mixergan.training.export.runs import Mix, export_run
    from mixergan.training.run import Run
    from mixergan.zoo.registry import Registry

    choice = {"direction": args.direction, "checkpoint": args.checkpoint}
    if args.mix:
        share = 0.5 if args.mix_share is None else args.mix_share
        choice["mix"] = Mix(Registry(load_settings()).locate(args.mix), share)
    elif args.mix_share is not None:
        raise OptionError("--mix-share needs --mix.")
    print(export_run(Run(args.folder), destination(args), **choice).folder)


def import_(args: Namespace) -> None:
    """Turn a CycleGAN, pix2pix or CUT generator, or an ONNX file, into a model in your zoo."""
    from mixergan.training.export.importer import import_checkpoint, import_onnx

    file, size, statistics = args.file, args.image_size, args.picture_statistics
    if file.suffix.lower() != ".onnx":
        if args.input_range or args.output_range:
            raise OptionError("Ranges are for .onnx files. A checkpoint's is always -1 to 1.")
        bundle = import_checkpoint(
            file, destination(args), image_size=size, picture_statistics=statistics
        )
    elif statistics:
        raise OptionError("--picture-statistics is for checkpoints. An ONNX file runs as it is.")
    elif not args.input_range:
        raise OptionError(
            "An ONNX file does not say which numbers stand for black and white. "
            "Give them, as in --input-range -1 1, 0 1 or 0 255."
        )
    else:
        ranges = args.input_range, args.output_range
        bundle = import_onnx(file, destination(args), *ranges, image_size=size)
    print(bundle.folder)


def evaluate(args: Namespace) -> None:
    """Score a model on test pictures, and write a before-and-after sheet."""
    from mixergan import Translator
    from mixergan.imaging import Limits, read
    from mixergan.settings import load_settings
    from mixergan.training.data.domain import find_domains
    from mixergan.training.hardware import choose_device
    from mixergan.training.scoring import evaluate as scoring

    settings = load_settings(device=args.device)
    source, target = find_domains(args.data, "test")
    translator = Translator.load(args.model, device=args.device)
    bundle = translator.bundle
    trained = bundle.manifest.recipe.get("direction") if len(args.data) == 1 else None
    if (args.direction or trained) == "BtoA":
        source, target = target, source
    sheet = args.sheet or settings.home / "sheets" / f"{bundle.name}.jpg"
    served = Limits(math.inf, settings.max_megapixels)  # a result may be larger than its input
    result = scoring.evaluate(
        lambda path: read(translator.translate(path).data, served).flattened(),
        source,
        target,
        device=choose_device(settings.device),
        others=args.others,
        sheet=sheet,
        inception_weights=args.inception_weights,
    )
    if args.record:
        result.record(bundle)
    extras: dict[str, Any] = {
        "unchanged": result.unchanged,
        "inception": result.inception,
        "sheet": str(sheet),
    }
    extras |= {"damage": result.damage._asdict()} if result.damage else {}
    print(json.dumps(result.scores | extras) if args.json else f"{result}\nSheet: {sheet}")


def mixing_tables(args: Namespace) -> None:
    """Reproduce the paper's tables of token mixing against self-attention."""
    from mixergan.training.scoring.mixing_tables import tables

    print(tables())
