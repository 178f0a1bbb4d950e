"""Bundles on the Hugging Face Hub."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2
from huggingface_hub import CommitOperationAdd, HfApi, errors, hf_hub_download

from mixergan.errors import HubError
from mixergan.zoo.bundle import CARD, MANIFEST, NETWORK_FILES, Bundle
from mixergan.zoo.pins import Pins
from mixergan.zoo.reference import Reference

log = logging.getLogger(__name__)

TIMEOUT = 15  # seconds; the client has none of its own for API calls

LOG_IN = "set HF_TOKEN or run `hf auth login`"


def one_line(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".")


@contextmanager
def hub_errors(reference: Reference) -> Iterator[None]:
    """Turns the Hub client's exceptions into a HubError that gives the cause and the remedy."""
    try:
        yield
    except errors.GatedRepoError:  # this is a RepositoryNotFoundError too, so it comes first
        cause = f"the repository is gated. Ask for access on its page, then {LOG_IN}"
    except errors.RepositoryNotFoundError:
        cause = f"there is no such repository, or it is private. Check the name, or {LOG_IN}"
    except errors.RevisionNotFoundError:
        cause = "the repository has no such branch, tag or commit"
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        remedy = f"To use another token, {LOG_IN}" if status in (401, 403) else "Try again later"
        cause = f"the Hub answered {status} {error.response.reason_phrase}. {remedy}"
    except (httpx2.ConnectError, httpx2.ConnectTimeout, ConnectionError) as error:
        cause = (
            f"the Hub is unreachable ({error}). Check the network, HF_ENDPOINT and HF_HUB_OFFLINE"
        )
    except (httpx2.HTTPError, OSError) as error:
        cause = f"the transfer was cut off ({one_line(error)}). Try again"
    except RuntimeError as error:  # Xet, which moves the large files, raises no class of its own
        cause = f"the transfer failed ({one_line(error)}). Try again, or set HF_HUB_DISABLE_XET=1"
    except ValueError as error:  # such as a bad repository name, or bad YAML at the top of the card
        cause = one_line(error)
    else:
        return
    raise HubError(f"{reference}: {cause}.")


class Snapshot:
    """The files of the commit that a reference points to now."""

    def __init__(self, reference: Reference, cache: Path) -> None:
        self.reference, self.cache = reference, cache
        with hub_errors(reference):
            repository, revision = reference.repository, reference.revision
            info = HfApi().model_info(repository, revision=revision, timeout=TIMEOUT)
        self.commit, self.files = info.sha, {file.rfilename for file in info.siblings or []}

    def fetch(self, file: str, *, force: bool = False) -> Path:
        if file not in self.files:
            raise HubError(f"{self.reference} is not a MixerGAN bundle: it has no {file}.")
        with hub_errors(self.reference):
            path = hf_hub_download(
                self.reference.repository,
                file,
                revision=self.commit,
                cache_dir=self.cache,
                force_download=force,
            )
        return Path(path)


def download(reference: Reference, cache: Path, name: str) -> Bundle:
    """Fetches and verifies the bundle, and pins the reference to it."""
    snapshot = Snapshot(reference, cache)
    # The manifest comes first, so that a foreign or newer bundle costs no large download.
    bundle = Bundle.open(snapshot.fetch(MANIFEST).parent, name)
    if CARD in snapshot.files:
        snapshot.fetch(CARD)
    files = [NETWORK_FILES[stage] for stage in bundle.manifest.networks]
    is_damaged = all((bundle.folder / file).exists() for file in files) and not bundle.is_intact()
    for file in files:
        snapshot.fetch(file, force=is_damaged)
    bundle.verify()
    Pins(cache).set(reference, bundle.folder)
    log.info("%s is commit %s", reference, snapshot.commit)
    return bundle


def pull(reference: Reference, cache: Path, folder: Path) -> Bundle:
    """Copies the bundle into `folder`, noting its commit in the manifest."""
    bundle = download(reference, cache, folder.name)
    pinned = Reference(reference.repository, bundle.folder.name)
    manifest = bundle.manifest.model_copy(update={"source": str(pinned)})
    return Bundle.write(folder, manifest, bundle.read_networks(), bundle.read_card())


def push(bundle: Bundle, reference: Reference, *, private: bool) -> str:
    """Publishes the bundle's files in one commit, and returns the commit's id."""
    api, manifest = HfApi(), (bundle.folder / MANIFEST).read_bytes()
    with hub_errors(reference):
        card = bundle.read_card().encode()
        files = {CARD: card, **bundle.read_network_files(), MANIFEST: manifest}
        api.create_repo(reference.repository, private=private, exist_ok=True)
        return api.create_commit(
            reference.repository,
            [CommitOperationAdd(name, data) for name, data in files.items()],
            commit_message=f"Publish {bundle.name} at revision {bundle.revision[:12]}",
            revision=reference.revision,
        ).oid
