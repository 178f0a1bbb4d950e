import shutil
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from mixergan.errors import JobConflict, OptionError, validated

from .. import openapi
from ..jobs.errors import disk_full
from ..jobs.info import JobInfo, JobSpec, JobSummary
from ..openapi import problems
from ..service import service_of
from ..uploads import receive_job_form

if TYPE_CHECKING:
    from ..jobs.store import JobStore

router = APIRouter(tags=["Jobs"])

Offset = Annotated[int, Query(ge=0, le=2**31)]
Limit = Annotated[int, Query(ge=1, le=1000)]
IdempotencyKey = Annotated[
    str | None, Header(alias="Idempotency-Key", description="Makes the call safe to repeat.")
]

FILES = {"files": {"type": "array", "items": openapi.FILE, "description": "Pictures or zips."}}
UPLOAD_PROBLEMS = 404, 408, 413, 422, 503, 507


def store_of(request: Request) -> "JobStore":
    return service_of(request).jobs.open()


def callers_job(id: str, request: Request) -> JobSummary:
    return store_of(request).records.summary(id, request.scope["owner"])


Job = Annotated[JobSummary, Depends(callers_job)]


def info_of(job: str, request: Request, **page: Any) -> JobInfo:
    store = store_of(request)
    info = store.records.info(job, request.scope["owner"], **page)
    # A worker cannot record that the disk is full if the database is on that disk.
    if not (info.finished or info.error) and shutil.disk_usage(store.folder).free < 2**20:
        info.error = str(disk_full("files"))
    return info


def link_next(request: Request, response: Response, offset: int) -> None:
    response.headers["Link"] = (
        f'<?{request.url.include_query_params(offset=offset).query}>; rel="next"'
    )


@router.post(
    "/jobs",
    status_code=202,
    responses=problems(*UPLOAD_PROBLEMS),
    openapi_extra=openapi.body(
        openapi.form({"model": openapi.MODEL}, FILES | openapi.fields(JobSpec))
    ),
)
async def submit_job(request: Request, response: Response, key: IdempotencyKey = None) -> JobInfo:
    """Stores the files and queues them. Only an open job may start with none.

    A field that is left empty has its default.
    """
    service, store = service_of(request), await run_in_threadpool(store_of, request)
    from ..jobs import intake

    async with receive_job_form(request, service.settings, store.folder) as form:
        filled_in = {name: text for name, text in form.fields.items() if text}
        spec = validated(JobSpec, **{**request.query_params, **filled_in})
        bundle = await service.bundle(spec.model)
        job = await run_in_threadpool(
            intake.submit, store, request.scope["owner"], spec, bundle, form, key
        )
    response.headers["Location"] = f"jobs/{job}"
    return await run_in_threadpool(info_of, job, request)


@router.post(
    "/jobs/{id}/files",
    status_code=202,
    responses=problems(409, *UPLOAD_PROBLEMS),
    openapi_extra=openapi.body(openapi.form(FILES)),
)
async def add_files(job: Job, request: Request, key: IdempotencyKey = None) -> JobInfo:
    """Adds files to an open job. The same upload again adds nothing."""
    service, store = service_of(request), await run_in_threadpool(store_of, request)
    from ..jobs import intake

    async with receive_job_form(request, service.settings, store.folder) as form:
        if form.fields:
            raise OptionError("A job's options are set when it is made. Send only `files` here.")
        await run_in_threadpool(intake.add_files, store, job.id, request.scope["owner"], form, key)
    return await run_in_threadpool(info_of, job.id, request)


@router.post("/jobs/{id}/close", responses=problems(404, 422, 503, 507))
def close_job(job: Job, request: Request) -> JobInfo:
    """Says that no more files will come, so that the job can complete."""
    store_of(request).records.change(job.id, open=False)
    return info_of(job.id, request)


@router.get("/jobs", responses=problems(422, 503))
def list_jobs(
    request: Request, response: Response, offset: Offset = 0, limit: Limit = 100
) -> list[JobSummary]:
    """The caller's jobs, newest first. A `Link` header points to the next page."""
    if not service_of(request).jobs.has_store():
        return []  # the playground asks on every visit, and opening the store would start a worker
    page = store_of(request).records.page(request.scope["owner"], offset, limit + 1)
    if len(page) > limit:
        link_next(request, response, offset + limit)
    return page[:limit]


@router.get("/jobs/{id}", responses=problems(404, 422, 503))
def get_job(
    id: str, request: Request, response: Response, offset: Offset = 0, limit: Limit = 100
) -> JobInfo:
    """The job's counts, and a page of each list of names. A `Link` header points to the next."""
    info = info_of(id, request, offset=offset, limit=limit)
    if max(info.failed, info.without_subject) > offset + limit:
        link_next(request, response, offset + limit)
    return info


@router.get(
    "/jobs/{id}/results",
    response_class=StreamingResponse,
    responses={200: {"content": openapi.files("application/zip")}}
    | problems(404, 409, 410, 422, 503),
)
def get_results(job: Job, request: Request, partial: bool = False) -> Response:
    """A zip of the results, under their inputs' names. With `partial`, of those that there are."""
    from ..jobs.download import stream_zip

    if not (job.finished or partial):
        raise JobConflict(
            f"The job is {'still open' if job.open else job.status}. Wait for it to end, or ask "
            "with partial=true for what is done so far."
        )
    headers = {"Content-Disposition": f'attachment; filename="{job.id}.zip"'}
    pieces = stream_zip(store_of(request), job.id, skip_lost=partial)
    return StreamingResponse(pieces, 200, headers, "application/zip")


@router.post("/jobs/{id}/cancel", responses=problems(404, 422, 503, 507))
def cancel_job(job: Job, request: Request) -> JobInfo:
    """Stops the job, and keeps what is done."""
    store_of(request).records.end(job.id, "cancelled")
    return info_of(job.id, request)


@router.delete("/jobs/{id}", status_code=204, responses=problems(404, 422, 503, 507))
def delete_job(job: Job, request: Request) -> None:
    """Stops the job, and removes it with its inputs and results."""
    store_of(request).delete(job.id)
