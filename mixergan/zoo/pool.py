"""The models that a server has in memory."""

import logging
import math
import threading
import time
from collections import OrderedDict
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mixergan.errors import BundleError, HubError, MixerGANError, ModelNotFound
from mixergan.settings import Settings
from mixergan.translator import Translator
from mixergan.zoo.bundle import MANIFEST, MODEL
from mixergan.zoo.info import ModelInfo
from mixergan.zoo.registry import Registry, within

log = logging.getLogger(__name__)

RETRY_SECONDS = 5  # between tries at a model that failed to load and has not changed since
GRACE_SECONDS = 2


def is_being_replaced(folder: Path) -> bool:
    """People replace a bundle by removing it and copying another into its place."""
    for path in (folder, folder.parent):
        with suppress(OSError):
            return time.time() - path.stat().st_ctime < GRACE_SECONDS
    return False


@dataclass
class Slot:
    """One attempt to load a model from the files that `stamp` identifies."""

    stamp: object
    translator: Translator | None  # until the attempt succeeds, the revision before it
    outcome: Future[Translator] = field(default_factory=Future)
    error: str | None = None
    retry_at: float = math.inf


class ModelPool:
    """Loads a model on first use and when its files change. Drops the least recently used."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.registry = settings, Registry(settings)
        self.has_run = False  # loading a model includes an inference
        self._slots: OrderedDict[str, Slot] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, name: str) -> Future[Translator]:
        """Returns at once. However many callers wait for a model, it is loaded once."""
        with self._lock:
            slot = self._slots.get(name)
            try:
                stamp = self._stamp(name)
            except ModelNotFound:
                if slot and slot.translator and is_being_replaced(slot.translator.bundle.folder):
                    return slot.outcome
                self._slots.pop(name, None)
                raise
            if slot is None or (
                slot.outcome.done() and (slot.stamp != stamp or time.monotonic() > slot.retry_at)
            ):
                slot = self._slots[name] = Slot(stamp, slot.translator if slot else None)
                slot.outcome.set_running_or_notify_cancel()  # so that no one caller can cancel it
                threading.Thread(target=self._load, args=(name, slot), daemon=True).start()
            self._slots.move_to_end(name)
            return slot.outcome

    def preload(self) -> None:
        """A bad name or device stops the start. A bad bundle or Hub does not."""
        for name in self.settings.preload:
            with suppress(BundleError, HubError):
                self.get(name).result()
        for name in self.registry.names():  # one model at least has to prove the device
            if not self.has_run and name not in self.registry.hub_models:
                with suppress(BundleError):
                    self.get(name).result()

    def loaded(self, revision: str) -> Translator | None:
        """The model in memory that has this revision, if any has."""
        translators = (slot.translator for slot in list(self._slots.values()))
        return next((t for t in translators if t and t.bundle.revision == revision), None)

    def describe(self, name: str) -> ModelInfo:
        info, slot = self.registry.describe(name), self._slots.get(name)
        if slot and slot.stamp == self._stamp(name):
            info.error = slot.error
        if slot and (translator := slot.translator):
            if info.error:  # the old revision goes on serving
                info = info.of(translator.bundle)
            if info.revision == translator.bundle.revision:
                engine = translator.engine
                info.loaded, info.device, info.precision = True, engine.device, engine.precision
        return info

    def _stamp(self, name: str) -> object:
        folder = self.registry.folder(name)
        with suppress(OSError):
            files = [within(folder, file).stat() for file in (MANIFEST, MODEL)] if folder else []
            return [(file.st_ino, file.st_size, file.st_ctime_ns) for file in files]
        return None

    def _open(self, name: str, slot: Slot) -> Translator:
        try:
            return Translator(self.registry.bundle(name), self.settings).warm_up()
        except BundleError:
            if slot.translator or name in self.registry.hub_models:
                raise
            time.sleep(0.25)  # it may be half way through being replaced
            return Translator(self.registry.bundle(name), self.settings).warm_up()

    def _load(self, name: str, slot: Slot) -> None:
        try:
            slot.translator = translator = self._open(name, slot)
        except Exception as error:
            log.warning(
                "Cannot load %s. %s", name, error, exc_info=not isinstance(error, MixerGANError)
            )
            slot.error, slot.retry_at = str(error), time.monotonic() + RETRY_SECONDS
            if slot.translator:
                slot.outcome.set_result(slot.translator)
            else:
                slot.outcome.set_exception(error)
            return
        engine = translator.engine
        log.info("Loaded %s on %s in %s", name, engine.device, engine.precision)
        with self._lock:
            self.has_run = True
            if slot.stamp == []:  # it has just arrived from the Hub
                slot.stamp = self._stamp(name)
            others = [key for key, s in self._slots.items() if s.translator and key != name]
            for key in others[: max(0, len(others) + 1 - self.settings.max_loaded_models)]:
                del self._slots[key]  # requests that are using it keep it alive until they end
        slot.outcome.set_result(translator)
