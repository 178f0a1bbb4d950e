"""The models that a process has in memory, for requests and for jobs."""

import logging
import math
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from mixergan.errors import BundleError, HubError, MixerGANError, ModelNotFound
from mixergan.runtime import Engine
from mixergan.settings import Settings
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.info import ModelInfo
from mixergan.zoo.registry import Registry

log = logging.getLogger(__name__)

RETRY_SECONDS = 5  # between tries at a model that failed to load and has not changed since
GRACE_SECONDS = 2  # for which a model whose folder has gone still serves


class LoadedModel(Protocol):
    @property
    def bundle(self) -> Bundle: ...

    @property
    def engine(self) -> Engine: ...

    def warm_up(self) -> object: ...


Model = TypeVar("Model", bound=LoadedModel)


def is_being_replaced(folder: Path) -> bool:
    """People replace a bundle by removing it and copying another into its place."""
    for path in (folder, folder.parent):
        with suppress(OSError):
            return time.time() - path.stat().st_ctime < GRACE_SECONDS
    return False


@dataclass
class Slot(Generic[Model]):
    """One attempt to load a model from the files that `fingerprint` identifies."""

    fingerprint: object
    model: Model | None  # until the attempt succeeds, the revision that was loaded before
    outcome: Future[Model] = field(default_factory=Future)
    error: str | None = None
    retry_at: float = math.inf


class ModelPool(Generic[Model]):
    """Loads a model on first use and when its files change. Drops the least recently used.

    `get` and `get_revision` return at once. However many callers wait for a model, it is loaded
    once, by `load`, which is usually the class `Translator`.
    """

    def __init__(self, settings: Settings, load: Callable[[Bundle, Settings], Model]) -> None:
        self.settings, self.registry, self._load = settings, Registry(settings), load
        self.has_run = False  # loading a model includes an inference
        self._slots: OrderedDict[str, Slot[Model]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, name: str) -> Future[Model]:
        """The model that the zoo has under NAME now, or the one that is NAME@REVISION."""
        if "@" in name:
            bundle = self.registry.bundle(name)
            return self.get_revision(bundle.revision, lambda: nullcontext(bundle))
        with self._lock:
            slot = self._slots.get(name)
            try:
                fingerprint = self._fingerprint(name)
            except ModelNotFound:
                if slot and slot.model and is_being_replaced(slot.model.bundle.folder):
                    return slot.outcome
                if slot:
                    del self._slots[name]
                raise
            if slot is None or (
                slot.outcome.done()
                and (slot.fingerprint != fingerprint or time.monotonic() > slot.retry_at)
            ):
                previous = slot.model if slot else None
                slot = Slot(fingerprint, previous)
                self._start(name, slot, lambda: self._load_named(name, is_first=not previous))
            self._slots.move_to_end(name)
            return slot.outcome

    def get_revision(
        self, revision: str, open_bundle: Callable[[], AbstractContextManager[Bundle]]
    ) -> Future[Model]:
        """This exact revision, whatever the zoo holds. It is opened only if it is not in memory."""

        def load() -> Model:
            with open_bundle() as bundle:
                return self._load_bundle(bundle)

        with self._lock:
            for key, slot in self._slots.items():
                if slot.outcome.done() and slot.model and slot.model.bundle.revision == revision:
                    self._slots.move_to_end(key)
                    return slot.outcome
            key = f"@{revision}"  # no model's name has an @
            if key not in self._slots or self._slots[key].outcome.done():
                self._start(key, Slot(None, None), load)
            return self._slots[key].outcome

    def preload(self) -> None:
        """A bad name or device stops the start. A bad bundle or Hub does not."""
        for name in self.settings.preload:
            with suppress(BundleError, HubError):
                self.get(name).result()
        for name in self.registry.names():  # one model at least has to prove the device
            if not self.has_run and name not in self.registry.hub_models:
                with suppress(BundleError):
                    self.get(name).result()

    def describe(self, name: str) -> ModelInfo:
        info, slot = self.registry.describe(name), self._slots.get(name)
        if slot and slot.fingerprint == self._fingerprint(name):
            info.error = slot.error
        if "@" in name:
            slot = self._slots.get(f"@{info.revision}") or self._slots.get(info.name)
        if slot and (model := slot.model):
            if info.error:  # the old revision goes on serving
                info = info.with_bundle(model.bundle)
            if info.revision == model.bundle.revision:
                engine = model.engine
                info.loaded, info.device, info.precision = True, engine.device, engine.precision
        return info

    def _fingerprint(self, name: str) -> object:
        """Changes when the manifest or a network does. Empty for a model still on the Hub."""
        folder = self.registry.folder(name)
        with suppress(OSError):
            entries = list(os.scandir(folder)) if folder else []
            files = [entry.stat() for entry in entries if entry.name.endswith((".json", ".onnx"))]
            return {(file.st_ino, file.st_size, file.st_ctime_ns) for file in files}
        return None

    def _load_bundle(self, bundle: Bundle) -> Model:
        model = self._load(bundle, self.settings)
        model.warm_up()
        return model

    def _load_named(self, name: str, *, is_first: bool) -> Model:
        try:
            return self._load_bundle(self.registry.bundle(name))
        except BundleError:
            if not is_first or name in self.registry.hub_models:
                raise
            time.sleep(0.25)  # it may be half way through being replaced
            return self._load_bundle(self.registry.bundle(name))

    def _start(self, key: str, slot: Slot[Model], load: Callable[[], Model]) -> None:
        self._slots[key] = slot
        slot.outcome.set_running_or_notify_cancel()  # so that no one caller can cancel it
        threading.Thread(target=self._fill, args=(key, slot, load), daemon=True).start()

    def _fill(self, key: str, slot: Slot[Model], load: Callable[[], Model]) -> None:
        try:
            slot.model = model = load()
        except Exception as error:
            log.warning(
                "Cannot load %s. %s", key, error, exc_info=not isinstance(error, MixerGANError)
            )
            slot.error, slot.retry_at = str(error), time.monotonic() + RETRY_SECONDS
            if slot.model:
                slot.outcome.set_result(slot.model)
            else:
                slot.outcome.set_exception(error)
            return
        log.info("Loaded %s on %s in %s", key, model.engine.device, model.engine.precision)
        with self._lock:
            self.has_run = True
            if slot.fingerprint == set():  # it has just arrived from the Hub
                slot.fingerprint = self._fingerprint(key)
            others = [other for other, s in self._slots.items() if s.model and other != key]
            for other in others[: max(0, len(others) + 1 - self.settings.max_loaded_models)]:
                del self._slots[other]  # whoever is using it keeps it alive until they are done
        slot.outcome.set_result(model)
