"""Works through a plan: threads read and translate the files, and others write the results."""

import hashlib
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from tqdm import tqdm

from mixergan.errors import ImageError, OptionError
from mixergan.imaging import identify, is_other_file
from mixergan.runtime.scheduler import in_order

from .backends import Backend
from .destination import Destination, Product
from .ledger import Entry
from .locations import Location, digest_of, fingerprint, read_pieces, size_of
from .plan import Plan, Task
from .report import Done, Outcome, Report
from .s3 import S3Path

BUCKET_THREADS = 8  # most of their time goes on waiting


class Producer:
    def __init__(self, plan: Plan, backend: Backend) -> None:
        self._plan, self._backend = plan, backend
        self._mask = b"".join(read_pieces(plan.mask)) if plan.mask else None
        # So that the ledgers of release 0.2 hold good, anything newer counts only when it is set.
        names = {"format", "quality", "strength", "max_side"}
        names |= set(plan.options.model_dump(exclude_defaults=True))
        self._recipe = plan.options.model_dump_json(include=names).encode()
        self._recipe += b"mirror" * plan.mirror + (digest_of(self._mask) if self._mask else b"")

    def _describe_work(self, file: Location) -> str:
        """Changes with the options and the file's content. An object is not downloaded for it."""
        version = repr(fingerprint(file)).encode() if isinstance(file, S3Path) else digest_of(file)
        return hashlib.sha256(self._recipe + version).hexdigest()

    def produce(self, task: Task, earlier: Entry | None) -> Product | Done:
        """What is to be written for one file, or why nothing is."""
        plan, backend, file = self._plan, self._backend, task.file
        if task.is_excluded and not plan.dataset:
            return Done(Outcome.EXCLUDED)
        copying = f"copy {task.is_excluded} {fingerprint(file)}"
        translating = cache(lambda: self._describe_work(file))
        if earlier and earlier.is_untouched:
            if plan.dataset and earlier.work == copying:
                return Done(Outcome.ALREADY_DONE)
            if not task.is_excluded and earlier.work == backend.revision + translating():
                return Done(Outcome.ALREADY_DONE, earlier.lacks_subject)
        if task.is_excluded:
            return Product(file, copying)

        pieces = read_pieces(file)
        start = next(pieces, b"")  # a video is not read whole to find that it is one
        try:
            identify(start)
            backend.check_size(size_of(file))
            work, data = translating(), b"".join([start, *pieces])
            result = backend.translate(data, plan.options, self._mask, mirror=plan.mirror)
        except ImageError as error:
            if task.is_named or not is_other_file(file, error, is_empty=not start):
                raise
            content = start if len(start) == size_of(file) else file
            return Product(content, copying) if plan.dataset else Done(Outcome.SKIPPED)
        return Product(result.data, result.revision + work, result.format, not result.subject_area)


def run(plan: Plan, backend: Backend, destination: Destination) -> Report:
    producer, report, window = Producer(plan, backend), Report(), backend.window
    if any(isinstance(path, S3Path) for path in (*plan.inputs, plan.out)):
        window = max(window, BUCKET_THREADS)
    threads = ThreadPoolExecutor(2 * window)

    def start_making(task: Task) -> Future[Product | Done]:
        return threads.submit(producer.produce, task, destination.earlier.get(task))

    def start_saving(made: tuple[Task, Future[Product | Done]]) -> Future[Done]:
        task, product = made[0], made[1].result()
        if isinstance(product, Done):
            (nothing := Future[Done]()).set_result(product)
            return nothing
        return threads.submit(save, task, destination.claim_name(task, product.format), product)

    def save(task: Task, path: Location, product: Product) -> Done:
        destination.save(task, path, product)
        return Done(Outcome.TRANSLATED if product.format else Outcome.COPIED, product.lacks_subject)

    for error in plan.unreadable:
        report.fail(error.filename, error.strerror)
    if plan.dataset:
        destination.make_folders()
    seconds, total = 0.1 if sys.stderr.isatty() else 10, len(plan.tasks)
    saved = in_order(in_order(plan.tasks, start_making, window), start_saving, window)
    try:
        with tqdm(saved, total=total, unit=" files", mininterval=seconds, disable=total < 2) as bar:
            for (task, _), outcome in bar:
                try:
                    report.add(task.file, outcome.result())
                except (ImageError, OptionError, OSError) as error:
                    report.fail(task.file, error)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    return report
