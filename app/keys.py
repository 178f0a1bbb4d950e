"""Whose jobs each API key sees. What is returned here is stored with the jobs."""

import hashlib

from mixergan.settings import Settings


def digest(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


def named_owners(settings: Settings) -> dict[str, str]:
    """By a named key's digest, its owner. The prefix keeps a name from passing for a digest."""
    return {digest(key.encode()): f"name:{name}" for key, name in settings.named_keys.items()}


def owners(settings: Settings) -> dict[str, str]:
    """The same for every key. One that has no name is its own owner."""
    unnamed = [digest(key.encode()) for key in settings.api_keys]
    return {key: key for key in unnamed} | named_owners(settings)


def name_of(owner: str) -> str:
    """Empty for a key that has no name, and for a server that has no keys."""
    return owner.partition(":")[2]
