"""The HTTP application."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache, partial

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from mixergan import __version__
from mixergan.settings import Settings, load_settings

from . import openapi, problems
from .access import AccessControlMiddleware
from .admission import LoadSheddingMiddleware
from .redirects import drop_final_slash
from .request_log import RequestLogMiddleware
from .routes import health, jobs, models, pages, translate
from .service import Service

CORS_EXPOSED_HEADERS = [
    "Server-Timing",
    "X-Model-Revision",
    "X-Subject-Area",
    "X-Request-ID",
    "Retry-After",
    "Location",
    "Link",
]


def create_app(
    settings: Settings | None = None, *, on_shutdown: Callable[[], None] = lambda: None
) -> FastAPI:
    settings = settings or load_settings()
    service = Service(settings)
    try:
        service.jobs.start()
        service.pool.preload()
    except BaseException:
        service.close()
        raise

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        yield {"byte_budget": service.byte_budget}  # for each HttpConnection
        on_shutdown()
        await asyncio.to_thread(service.close)

    app = FastAPI(
        title="MixerGAN",
        summary="Unpaired image-to-image translation.",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load their scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,  # names a generated client's calls
    )
    app.router.default = drop_final_slash
    app.state.service = service
    app.openapi = cache(partial(openapi.describe, app, settings))  # type: ignore[method-assign]
    problems.install(app)
    for routes in (translate, models, jobs, health):
        app.include_router(routes.router)
    pages.install(app)

    app.add_middleware(LoadSheddingMiddleware, service.queue)  # the innermost comes first
    app.add_middleware(AccessControlMiddleware, settings)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=CORS_EXPOSED_HEADERS,
        )
    app.add_middleware(RequestLogMiddleware)
    return app
