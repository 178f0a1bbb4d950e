"""The subcommands that manage the zoo: models, pull, push and rollback."""

from argparse import Namespace

from .arguments import Commands, add_command, add_replace_bundled


def add_commands(commands: Commands) -> None:
    add_command(commands, "models", models)

    parser = add_command(commands, "pull", pull)
    parser.add_argument("repository", metavar="REPO[@REVISION]")
    parser.add_argument("--name", help="its name in your zoo; default: the repository's")
    add_replace_bundled(parser)

    parser = add_command(commands, "push", push)
    parser.add_argument("model", metavar="NAME", help="a name in the zoo, or a bundle's folder")
    parser.add_argument("repository", metavar="REPO")
    parser.add_argument("--public", action="store_true", help="make a new repository public")

    parser = add_command(commands, "rollback", rollback)
    parser.add_argument("model", metavar="NAME[@REVISION]")


def models(args: Namespace) -> None:
    """List the models in the zoo."""
    from mixergan.settings import load_settings
    from mixergan.zoo.registry import Registry

    registry = Registry(load_settings())
    rows = [["NAME", "REVISION", "KID", "SOURCE", ""]]
    for info in map(registry.describe, registry.names()):
        revision, kid = (info.revision or "-")[:12], str(info.scores.get("kid", "-"))
        rows.append([info.name, revision, kid, info.source, info.error or ""])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def pull(args: Namespace) -> None:
    """Copy a model from the Hugging Face Hub into your zoo."""
    from mixergan.errors import BundleError
    from mixergan.settings import load_settings
    from mixergan.zoo import hub
    from mixergan.zoo.bundle import MANIFEST, Bundle, check_name
    from mixergan.zoo.changes import prepare_folder
    from mixergan.zoo.reference import Reference
    from mixergan.zoo.registry import Registry

    registry, reference = Registry(load_settings()), Reference.parse(args.repository)
    folder = registry.user_folder / check_name(args.name or reference.name)
    if (folder / MANIFEST).exists() and not args.name and not Bundle.open(folder).manifest.source:
        raise BundleError(
            f"You have a model of your own called {folder.name!r}. Pull under another --name, "
            f"or give --name {folder.name} to replace it."
        )
    prepare_folder(registry, folder.name, replace_bundled=args.replace_bundled)
    bundle = hub.pull(reference, registry.pins.cache, folder)
    print(f"{bundle.name} is now {bundle.manifest.source}")


def push(args: Namespace) -> None:
    """Publish a model and its card on the Hugging Face Hub."""
    from mixergan.settings import load_settings
    from mixergan.zoo import hub
    from mixergan.zoo.reference import Reference
    from mixergan.zoo.registry import Registry

    bundle = Registry(load_settings()).locate(args.model)
    reference = Reference.parse(args.repository)
    commit = hub.push(bundle, reference, private=not args.public)
    print(Reference(reference.repository, commit))


def rollback(args: Namespace) -> None:
    """Return a model in your zoo to the revision before, or to the one named."""
    from mixergan.settings import load_settings
    from mixergan.zoo.changes import roll_back
    from mixergan.zoo.registry import Registry

    registry = Registry(load_settings())
    before = registry.describe(args.model.partition("@")[0]).revision or "damaged"
    bundle = roll_back(registry, args.model)
    print(f"{bundle.name} is now {bundle.revision[:12]}. It was {before[:12]}.")
