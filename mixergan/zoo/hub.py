"""Bundles on the Hugging Face Hub."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
from huggingface_hub import CommitOperationAdd, HfApi, errors, hf_hub_download

from mixergan.errors import HubError
from mixergan.zoo.bundle import CARD, MANIFEST, MODEL, Bundle
from mixergan.zoo.card import new_card
from mixergan.zoo.pins import Pins
from mixergan.zoo.reference import Reference

log = logging.getLogger(__name__)

TIMEOUT = 15  # seconds; the client has none of its own for API calls

LOG_IN = "set HF_TOKEN or run `hf auth login`"


@contextmanager
def explaining(reference: Reference) -> Iterator[None]:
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
        cause = f"the transfer was cut off ({' '.join(str(error).split())}). Try again"
    except errors.HFValidationError as error:
        cause = str(error).rstrip(".")
    else:
        return
    raise HubError(f"{reference}: {cause}.")


def download(reference: Reference, cache: Path, name: str) -> Bundle:
    """Fetches and verifies the commit that the reference points to now, and pins it to that."""
    repository = reference.repository
    with explaining(reference):
        commit = HfApi().repo_info(repository, revision=reference.revision, timeout=TIMEOUT).sha

    def get(file: str, *, again: bool = False) -> Path | None:
        with explaining(reference), suppress(errors.RemoteEntryNotFoundError):
            return Path(
                hf_hub_download(
                    repository, file, revision=commit, cache_dir=cache, force_download=again
                )
            )
        return None

    def require(file: str, *, again: bool = False) -> Path:
        if not (path := get(file, again=again)):
            raise HubError(f"{reference} is not a MixerGAN bundle: it has no {file}.")
        return path

    # The manifest comes first, so that a foreign or newer bundle costs no large download.
    folder = require(MANIFEST).parent
    bundle = Bundle.open(folder, name)
    get(CARD)
    require(MODEL, again=(folder / MODEL).exists() and not bundle.is_intact())
    bundle.read_model()
    Pins(cache).set(reference, folder)
    log.info("%s is commit %s", reference, commit)
    return bundle


def pull(reference: Reference, cache: Path, folder: Path) -> Bundle:
    """Copies the bundle into `folder`, noting its commit in the manifest."""
    bundle = download(reference, cache, folder.name)
    pinned = Reference(reference.repository, bundle.folder.name)
    manifest = bundle.manifest.model_copy(update={"source": str(pinned)})
    card = bundle.read_card() or new_card(folder.name, manifest, f"Pulled from {pinned}.")
    return Bundle.write(folder, manifest, bundle.read_model(), card)


def push(bundle: Bundle, reference: Reference, *, private: bool) -> str:
    """Publishes the three files in one commit, and returns it."""
    card = bundle.read_card() or new_card(bundle.name, bundle.manifest, "Not stated.")
    files = {
        MANIFEST: (bundle.folder / MANIFEST).read_bytes(),
        MODEL: bundle.read_model(),
        CARD: card.encode(),
    }
    api = HfApi()
    with explaining(reference):
        api.create_repo(reference.repository, private=private, exist_ok=True)
        return api.create_commit(
            reference.repository,
            [CommitOperationAdd(name, data) for name, data in files.items()],
            commit_message=f"Publish {bundle.name} at revision {bundle.revision[:12]}",
            revision=reference.revision,
        ).oid
