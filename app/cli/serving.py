"""The subcommands that run models: serve and translate."""

import sys
from argparse import Namespace
from pathlib import Path

from app.cli.arguments import MODEL_HELP, Commands, add_command, add_device


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "serve", serve)
    parser.add_argument("--host", help="default: 127.0.0.1")
    parser.add_argument("--port", type=int, help="default: 8000")
    add_device(parser)

    parser = add_command(commands, "translate", translate)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("inputs", metavar="INPUT", type=Path, nargs="+", help="files or folders")
    about = "a folder or, for one input, a file whose suffix sets the format"
    parser.add_argument("-o", "--out", type=Path, required=True, help=about)
    parser.add_argument("--format", help="jpeg, png or webp; default: the input's, if one of these")
    parser.add_argument("--quality", type=int, help="1 to 100, for JPEG and WebP; default: 95")
    parser.add_argument("--strength", type=float, default=1, help="0 to 1; default: 1")
    parser.add_argument("--max-side", type=int, help="shrink pictures that have a longer side")
    add_device(parser)


def serve(args: Namespace) -> None:
    """Serve the zoo over HTTP."""
    import uvicorn

    from app.main import create_app
    from mixergan.settings import load_settings

    settings = load_settings(host=args.host, port=args.port, device=args.device)
    uvicorn.run(create_app(settings), host=settings.host, port=settings.port)


def translate(args: Namespace) -> int:
    """Translate files or folders."""
    from app.cli.files import translate_paths
    from mixergan import Translator
    from mixergan.errors import validated
    from mixergan.options import Options

    options = validated(Options, **{name: getattr(args, name) for name in Options.model_fields})
    translator = Translator.load(args.model, device=args.device)
    report = translate_paths(translator, args.inputs, args.out, options)
    print(report, file=sys.stderr)
    return 1 if report.failures or not report.written else 0
