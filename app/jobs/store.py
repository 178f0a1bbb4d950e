"""Takes jobs in. When a call here returns, what it was given is safely stored."""

import hashlib
import json
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy.exc import IntegrityError

from mixergan.errors import MixerGANError, OptionError, StorageError, StorageFull
from mixergan.settings import Settings
from mixergan.translator import Translator

from ..forms import Form
from .database import Database
from .faults import storage_errors
from .info import Order
from .limits import JobLimits
from .members import list_members
from .packs import store_packs
from .records import Receipt, Records, check_open
from .storage import Bucket, Folder, Storage

ABANDONED_AFTER = 24 * 3600  # seconds, for the files of an upload whose server died


def model_key(job: str) -> str:
    return f"{job}/first/model.onnx"


def receipt_for(scope: str, key: str, digest: str) -> Receipt:
    return Receipt(hashlib.sha256(json.dumps([scope, key]).encode()).hexdigest(), digest)


def digest_of(form: Form, context: object = None) -> str:
    outline = json.dumps([context, [(file.name, file.size) for file in form.files]])
    return hashlib.sha256(outline.encode() + form.content_hash.digest()).hexdigest()


class JobStore:
    def __init__(self, settings: Settings, folder: Path) -> None:
        with storage_errors("storage"):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        self.folder = folder
        self.database = Database(settings.database_url, folder)
        self.records = Records(self.database)
        url = settings.storage_url
        self.storage: Storage = Bucket(url) if url else Folder(folder / "files")
        self.news = threading.Event()  # tells a worker in this process not to wait for its clock
        self._limits, self._picture_limits = JobLimits.of(settings), settings.limits

    def submit(
        self, owner: str, order: Order, translator: Translator, upload: Form, key: str | None
    ) -> str:
        receipt = receipt_for(owner, key, digest_of(upload, order.model_dump())) if key else None
        if job := self.records.redeem(receipt):
            return job
        job, bundle = uuid.uuid4().hex, translator.bundle
        new = {"owner": owner, "model": order.model, "options": order.options, "open": order.open}
        new |= {"revision": bundle.revision, "manifest": bundle.manifest.model_dump_json()}
        return self._take(job, upload, receipt, new, translator.model)

    def add(self, job: str, owner: str, upload: Form, key: str | None) -> None:
        digest = digest_of(upload)
        if not self.records.redeem(receipt := receipt_for(job, key or digest, digest)):
            summary = self.records.summary(job, owner)
            check_open(summary.open)
            self._take(job, upload, receipt)

    def delete(self, job: str) -> None:
        try:
            self.records.delete(job)
        except StorageFull:  # then the files have to go first, to make room for noting it
            self.storage.delete(job)
            self.records.delete(job)
        self.storage.delete(job)

    def _take(
        self,
        job: str,
        upload: Form,
        receipt: Receipt | None,
        new: dict[str, Any] | None = None,
        model: bytes = b"",
    ) -> str:
        members = list_members(upload.files, self._limits)
        if not (members or (new["open"] if new else upload.files)):
            raise OptionError("The upload has no pictures. Send them in the field `files`.")
        prefix = f"{job}/first" if new else f"{job}/{uuid.uuid4().hex}"
        expected, stored = self.records.expect(prefix, ABANDONED_AFTER), False
        try:
            if new:
                self.storage.put(model_key(job), model)
            packs = store_packs(members, self.storage, prefix, self._picture_limits)
            stored = True
            self.records.accept(
                job, packs, new=new, receipt=receipt, expected=expected, limits=self._limits
            )
        except (MixerGANError, IntegrityError) as error:
            # If the database went silent it may yet have committed, and then the files are needed.
            if not (stored and type(error) is StorageError):
                with suppress(StorageError):
                    self.storage.delete(job if new else prefix)
            if isinstance(error, IntegrityError) and (twin := self.records.redeem(receipt)):
                return twin  # the same upload, sent again before the first was answered
            raise
        self.news.set()
        return job
