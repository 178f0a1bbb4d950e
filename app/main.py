"""The HTTP application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from app import problems
from app.routes import health, models, translate
from app.service import Service
from mixergan import __version__
from mixergan.settings import Settings, load_settings


def create_app(settings: Settings | None = None) -> FastAPI:
    service = Service(settings or load_settings())
    service.pool.preload()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await asyncio.to_thread(service.close)

    # FastAPI's documentation pages would load their scripts from other hosts.
    app = FastAPI(
        title="MixerGAN", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.state.service = service
    problems.install(app)
    for routes in (translate, models, health):
        app.include_router(routes.router)
    return app
