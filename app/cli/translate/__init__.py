"""`mixergan translate`: `plan` lists the files, `run` works on them, `destination` stores them."""

import sys
from argparse import Namespace
from contextlib import closing

from mixergan.errors import validated
from mixergan.options import Options

from ..arguments import MODEL_HELP, Commands, add_command, add_device


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "translate", translate)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    about = "files, folders or s3://bucket/prefix"
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help=about)
    about = "a folder or s3://bucket/prefix; for one input, a file whose suffix sets the format"
    parser.add_argument("-o", "--out", required=True, help=about)
    for name, field in Options.model_fields.items():
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, default=field.default, help=field.description)
    about = "a picture of the input's size whose white is the subject; it replaces the finder"
    parser.add_argument("--mask", metavar="FILE", help=about)
    about = "mirror a folder exactly: keep names, formats and orientation, and copy other files"
    parser.add_argument("--dataset", action="store_true", help=about)
    about = "do not translate what matches, relative to the input; may be repeated"
    parser.add_argument("--exclude", metavar="GLOB", action="append", default=[], help=about)
    about = "also replace files in the output folder that this command did not make"
    parser.add_argument("--overwrite", action="store_true", help=about)
    parser.add_argument("--server", metavar="URL", help="use a server; its key is MIXERGAN_API_KEY")
    add_device(parser)


def translate(args: Namespace) -> int:
    """Translate files or folders. What an earlier run has done is skipped."""
    from mixergan.settings import load_settings

    from .backends import Backend, Local, Remote
    from .destination import Destination
    from .locations import parse_location
    from .plan import Plan
    from .run import run

    settings = load_settings(device=args.device, workers=1)
    plan = Plan(
        [parse_location(text) for text in args.inputs],
        parse_location(args.out),
        validated(Options, **{name: getattr(args, name) for name in Options.model_fields}),
        mask=parse_location(args.mask) if args.mask else None,
        dataset=args.dataset,
        exclude=args.exclude,
    )
    destination = Destination(plan, settings.home, overwrite=args.overwrite)
    backend: Backend = (
        Remote(args.model, args.server) if args.server else Local(args.model, settings)
    )
    with closing(backend):
        report = run(plan, backend, destination)
    print(report, file=sys.stderr)
    return 0 if report.is_success else 1
