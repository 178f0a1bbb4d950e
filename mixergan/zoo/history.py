"""The revisions that a model in the user's zoo has had, so that it can be rolled back."""

from pathlib import Path

from mixergan.files import write_atomically
from mixergan.zoo.bundle import MANIFEST, Bundle, copy_bundle, intact_bundle


class History:
    """A bundle's folder for each revision, and `replaced.txt`, which lists them oldest first."""

    def __init__(self, root: Path, name: str) -> None:
        self._name, self._folder = name, root / name
        self._list = self._folder / "replaced.txt"

    def folders(self) -> list[Path]:
        return sorted(manifest.parent for manifest in self._folder.glob(f"*/{MANIFEST}"))

    def keep(self, bundle: Bundle) -> None:
        copy_bundle(bundle.folder, self._folder / bundle.revision)

    def note_replacement(self, folder: Path) -> None:
        """Keeps the bundle in `folder`, as the revision that the next rollback returns to."""
        if bundle := intact_bundle(folder, self._name):
            self.keep(bundle)
            self._write([*self._read(), bundle.revision])
        elif not (folder / MANIFEST).exists():  # the list is of a model that has been removed
            self._list.unlink(missing_ok=True)

    def previous(self, current: Bundle | None) -> Bundle | None:
        """The most recently replaced revision that is undamaged and is not `current`."""
        earlier = (r for r in reversed(self._read()) if not current or r != current.revision)
        bundles = (intact_bundle(self._folder / revision, self._name) for revision in earlier)
        return next(filter(None, bundles), None)

    def unwind_to(self, revision: str) -> None:
        """Takes that revision and all later ones off the list. Their folders stay."""
        revisions = self._read()
        while revisions and revisions.pop() != revision:
            pass
        self._write(revisions)

    def _read(self) -> list[str]:
        return self._list.read_text().split() if self._list.exists() else []

    def _write(self, revisions: list[str]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._list, "".join(f"{revision}\n" for revision in revisions).encode())
