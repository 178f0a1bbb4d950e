import asyncio
import threading

import httpx2

from app.admission import PixelBudget
from app.main import create_app
from mixergan.runtime.cpu import CpuEngine
from tests.support import HORSE


def client_of(app):
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://localhost")


def test_a_busy_engine_blocks_neither_health_checks_nor_refusals(monkeypatch):
    app = create_app()
    entered, release, real_run = threading.Event(), threading.Event(), CpuEngine.run

    def held_run(engine, batch):
        entered.set()
        assert release.wait(30)
        return real_run(engine, batch)

    monkeypatch.setattr(CpuEngine, "run", held_run)

    async def scenario():
        async with client_of(app) as client:
            url, photo = "/translate/horse2zebra", HORSE.read_bytes()
            posts = asyncio.gather(*(client.post(url, content=photo) for _ in range(6)))
            await asyncio.to_thread(entered.wait, 30)
            assert (await client.get("/healthz")).status_code == 200
            assert (await client.post(url, content=b"text")).status_code == 415
            assert not posts.done()
            release.set()
            assert all(response.is_success for response in await posts)

    asyncio.run(scenario())


def test_the_pixel_budget_is_kept_and_fair():
    admitted = []

    async def work(budget, count):
        async with budget.hold(count):
            admitted.append((count, budget.used))
            await asyncio.sleep(0)

    async def scenario():
        budget = PixelBudget(10)
        await asyncio.gather(*(work(budget, count) for count in (4, 5, 50, 1, 9, 2)))
        assert budget.used == 0

    asyncio.run(scenario())
    assert [count for count, _ in admitted] == [4, 5, 50, 1, 9, 2]
    assert all(used <= 10 or used == count for count, used in admitted)


def test_a_stalled_upload_times_out_and_frees_its_memory(monkeypatch):
    monkeypatch.setattr("app.uploads.IDLE_SECONDS", 0.05)
    app = create_app()

    async def stalling():
        yield b"a start"
        await asyncio.Event().wait()

    async def scenario():
        async with client_of(app) as client:
            return await client.post("/translate/horse2zebra", content=stalling())

    assert asyncio.run(scenario()).status_code == 408
    assert app.state.service.uploads.used == 0
