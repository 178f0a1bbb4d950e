"""The owner of each API key. Owners are stored with the jobs, so their form cannot change."""

import hashlib

from mixergan.settings import Settings


def digest(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


def named_owners(settings: Settings) -> dict[str, str]:
    """Maps each named key's digest to its owner. The prefix tells a name from a digest."""
    return {digest(key.encode()): f"name:{name}" for key, name in settings.named_keys.items()}


def owners(settings: Settings) -> dict[str, str]:
    """Maps every key's digest to its owner. A key with no name has its digest as its owner."""
    unnamed = [digest(key.encode()) for key in settings.api_keys]
    return {key: key for key in unnamed} | named_owners(settings)


def owner_name(owner: str) -> str:
    """Empty for a key that has no name, and for a server that has no keys."""
    return owner.partition(":")[2]
