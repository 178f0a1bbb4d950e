"""Works through a plan: threads read and translate the files, and others write the results."""

import hashlib
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

from tqdm import tqdm

from mixergan.errors import ImageError, OptionError
from mixergan.imaging import identify, is_other_file
from mixergan.naming import FileFormat
from mixergan.runtime.scheduler import in_order

from .backends import Backend
from .destination import Destination
from .ledger import Entry
from .locations import Content, Location, digest_of, fingerprint, read_pieces, size_of
from .plan import Plan, Task
from .report import Outcome, Report
from .s3 import S3Path

BUCKET_THREADS = 8  # most of their time goes on waiting


class Product(NamedTuple):
    content: Content
    work: str  # for the ledger
    format: FileFormat | None = None  # a copy has none


def recipe_of(plan: Plan) -> bytes:
    """Ledgers hold its digest. So that old ones hold good, newer options count only when set."""
    options, first = plan.options, {"format", "quality", "strength", "max_side"}
    names = first | set(options.model_dump(exclude_defaults=True))
    return options.model_dump_json(include=names).encode() + b"mirror" * plan.mirror


def version_of(file: Location) -> bytes:
    """Changes whenever the file's content does. An object is not downloaded to find it."""
    return repr(fingerprint(file)).encode() if isinstance(file, S3Path) else digest_of(file)


def produce(
    plan: Plan, backend: Backend, recipe: bytes, task: Task, earlier: Entry | None
) -> Product | Outcome:
    """What is to be written for one file, or why nothing is."""
    file = task.file
    if task.is_excluded and not plan.dataset:
        return Outcome.EXCLUDED
    copying = f"copy {task.is_excluded} {fingerprint(file)}"
    translating = cache(lambda: hashlib.sha256(recipe + version_of(file)).hexdigest())
    if earlier and earlier.is_untouched:
        if plan.dataset and earlier.work == copying:
            return Outcome.ALREADY_DONE
        if not task.is_excluded and earlier.work == backend.revision + translating():
            return Outcome.ALREADY_DONE
    if task.is_excluded:
        return Product(file, copying)

    pieces = read_pieces(file)
    start = next(pieces, b"")  # a video is not read whole to find that it is one
    try:
        identify(start)
        backend.check_size(size_of(file))
        work = translating()
        result = backend.translate(b"".join([start, *pieces]), plan.options, mirror=plan.mirror)
    except ImageError as error:
        if task.is_named or not is_other_file(file, error, is_empty=not start):
            raise
        content = start if len(start) == size_of(file) else file
        return Product(content, copying) if plan.dataset else Outcome.SKIPPED
    return Product(result.data, result.revision + work, result.format)


def run(plan: Plan, backend: Backend, destination: Destination) -> Report:
    report, window = Report(), backend.window
    if any(isinstance(path, S3Path) for path in (*plan.inputs, plan.out)):
        window = max(window, BUCKET_THREADS)
    threads = ThreadPoolExecutor(2 * window)
    make = partial(produce, plan, backend, recipe_of(plan))

    def start_making(task: Task) -> Future[Product | Outcome]:
        return threads.submit(make, task, destination.earlier.get(task))

    def start_saving(made: tuple[Task, Future[Product | Outcome]]) -> Future[Outcome]:
        task, product = made[0], made[1].result()
        if isinstance(product, Outcome):
            (nothing := Future[Outcome]()).set_result(product)
            return nothing
        return threads.submit(save, task, destination.claim_name(task, product.format), product)

    def save(task: Task, path: Location, product: Product) -> Outcome:
        destination.save(task, path, product.content, product.work)
        return Outcome.TRANSLATED if product.format else Outcome.COPIED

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
                    report.count(outcome.result())
                except (ImageError, OptionError, OSError) as error:
                    report.fail(task.file, error)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    return report
