"""The subcommands that keep running: serve and worker."""

from argparse import BooleanOptionalAction, Namespace

from .arguments import Commands, add_command, add_device


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "serve", serve)
    parser.add_argument("--host", help="default: 127.0.0.1")
    parser.add_argument("--port", type=int, help="default: 8000")
    parser.add_argument("--workers", type=int, help="server processes; default: 1")
    about = "listen beyond loopback with no API keys"
    parser.add_argument("--allow-anonymous", action=BooleanOptionalAction, help=about)
    add_device(parser)

    parser = add_command(commands, "worker", worker)
    about = "answer /healthz and /readyz on this port of MIXERGAN_HOST"
    parser.add_argument("--health-port", type=int, metavar="PORT", help=about)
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
    work(load_settings(device=args.device, run_jobs=True, workers=1), args.health_port)
