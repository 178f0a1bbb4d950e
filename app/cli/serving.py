"""The subcommands that run models: serve, worker and translate."""

import sys
from argparse import BooleanOptionalAction, Namespace
from contextlib import closing
from pathlib import Path

from mixergan.options import Options

from .arguments import MODEL_HELP, Commands, add_command, add_device


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "serve", serve)
    parser.add_argument("--host", help="default: 127.0.0.1")
    parser.add_argument("--port", type=int, help="default: 8000")
    parser.add_argument("--workers", type=int, help="server processes; default: 1")
    about = "listen beyond loopback with no API keys"
    parser.add_argument("--allow-anonymous", action=BooleanOptionalAction, help=about)
    add_device(parser)

    add_device(add_command(commands, "worker", worker))

    parser = add_command(commands, "translate", translate)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("inputs", metavar="INPUT", type=Path, nargs="+", help="files or folders")
    about = "a folder or, for one input, a file whose suffix sets the format"
    parser.add_argument("-o", "--out", type=Path, required=True, help=about)
    for name, field in Options.model_fields.items():
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, default=field.default, help=field.description)
    parser.add_argument("--server", metavar="URL", help="use a server; its key is MIXERGAN_API_KEY")
    add_device(parser)


def serve(args: Namespace) -> None:
    """Serve the zoo over HTTP, and run batch jobs."""
    from mixergan.settings import check_spelling, load_settings

    from .. import server

    check_spelling()
    flags = "host", "port", "device", "workers", "allow_anonymous"
    server.serve(load_settings(**{name: getattr(args, name) for name in flags}))


def worker(args: Namespace) -> None:
    """Run batch jobs beside a server, or on another machine."""
    from mixergan.settings import check_spelling, load_settings

    from ..jobs.work.standalone import work

    check_spelling()
    work(load_settings(device=args.device, run_jobs=True, workers=1))


def translate(args: Namespace) -> int:
    """Translate files or folders. What an earlier run has done is skipped."""
    from mixergan.errors import validated
    from mixergan.settings import load_settings

    from .backends import Backend, Local, Remote
    from .files import translate_paths

    options = validated(Options, **{name: getattr(args, name) for name in Options.model_fields})
    settings = load_settings(device=args.device, workers=1)
    backend: Backend = (
        Remote(args.model, args.server) if args.server else Local(args.model, settings)
    )
    with closing(backend):
        report = translate_paths(backend, args.inputs, args.out, options, settings)
    print(report, file=sys.stderr)
    return 1 if report.failures or not report.written + report.kept else 0
