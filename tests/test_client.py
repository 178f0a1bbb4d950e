import asyncio
import os
import subprocess
import sys

import httpx2
import pytest
from PIL import Image

from mixergan import AsyncClient, Client, errors
from tests.jobs.helpers import photos, zipped
from tests.support import (
    HORSE,
    behind_nginx,
    free_port,
    horse,
    needs,
    opened,
    patched,
    saved,
    serving,
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(MIXERGAN_HOME=tmp_path_factory.mktemp("home")) as server:
        yield server


@pytest.fixture
def url(server):
    return server.url


@pytest.fixture
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr(
        "mixergan.client.connection.time", type("Time", (), {"sleep": pauses.append})
    )
    return pauses


@pytest.fixture
def folder(tmp_path):
    for name, content in photos(7).items():
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return tmp_path / "in"


def test_it_imports_nothing_heavy():
    code = "import sys; from mixergan import Client; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "cv2", "openvino", "pydantic", "PIL"} & set(modules)


def test_it_gives_what_a_translator_does(url, translator):
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = opened(saved(horse((90, 60)), "JPEG", exif=exif))
    with Client(url) as client:
        for image in (turned, horse().convert("CMYK"), horse().convert("LA")):
            assert client.translate("horse2zebra", image).tobytes() == translator(image).tobytes()
        result = client.translate_file("horse2zebra", HORSE, format="webp", quality=None)
    assert result.data == translator.translate(HORSE, format="webp").data


def test_errors_are_typed(url):
    client = Client(url)
    for kind, call in [
        (errors.ModelNotFound, lambda: client.translate("uni?corn", HORSE)),
        (errors.UnsupportedImage, lambda: client.translate("horse2zebra", b"text")),
        (errors.OptionError, lambda: client.submit("horse2zebra", HORSE, strength=2)),
        (errors.JobNotFound, lambda: client.job("lost")),
        (errors.ServerError, lambda: Client(f"http://127.0.0.1:{free_port()}", retries=0).models()),
    ]:
        with pytest.raises(kind):
            call()


def test_an_error_has_the_status_and_the_id_that_is_in_the_log(home, tmp_path):
    broken = patched("from mixergan.translator import Translator; Translator.run = None")
    with (tmp_path / "log").open("w") as log, serving(broken, log=log) as server:
        for model, status in [("unicorn", 404), ("horse2zebra", 500)]:
            with pytest.raises(errors.MixerGANError) as caught:
                Client(server.url).translate(model, HORSE)
            assert caught.value.status == status and caught.value.request_id
    assert caught.value.request_id in (tmp_path / "log").read_text()


def test_the_async_client_has_every_call_of_the_blocking_one(url, folder, tmp_path, translator):
    async def use():
        async with AsyncClient(url) as client:
            posts = [client.translate_file("horse2zebra", HORSE, max_side=n) for n in (40, 60)]
            for side, result in zip((40, 60), await asyncio.gather(*posts), strict=True):
                assert result.data == translator.translate(HORSE, max_side=side).data
            job = await (await client.submit("horse2zebra", folder)).wait()
            assert len(await job.download(tmp_path / "out")) == 7 and not await job.failures()
            assert (await client.jobs())[0].id == (await anext(aiter(client.jobs()))).id == job.id
            assert Client(url).job(job.id).succeeded == 7  # works inside an event loop too
            await job.delete()
            with pytest.raises(errors.JobNotFound):
                await client.job(job.id)

    asyncio.run(use())
    assert {name for name in vars(Client) if name[0] != "_"} == {
        name for name in vars(AsyncClient) if name[0] != "_"
    }


def test_the_async_client_can_be_cancelled_while_it_waits_to_retry():
    busy = httpx2.MockTransport(lambda _: httpx2.Response(503, headers={"retry-after": "999"}))
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(AsyncClient(transport=busy).models(), 0.05))


def test_it_waits_as_long_as_it_is_told_to_and_then_gives_up(pauses):
    busy = httpx2.MockTransport(lambda _: httpx2.Response(429, headers={"retry-after": "7"}))
    with pytest.raises(errors.Busy):
        Client(transport=busy, retries=2).models()
    assert len(pauses) == 2 and min(pauses) >= 7


def test_a_folder_is_done_once_though_every_answer_is_lost_once(
    url, folder, tmp_path, pauses, monkeypatch, translator
):
    class Lossy(httpx2.HTTPTransport):
        lose = False

        def handle_request(self, request):
            response, self.lose = super().handle_request(request), not self.lose
            if self.lose:
                response.close()
                raise httpx2.ReadError("lost")
            return response

    monkeypatch.setattr("mixergan.client.batches.BATCH_FILES", 3)
    (folder / 'a "é".jpg').write_bytes(HORSE.read_bytes())
    (folder / os.fsdecode(b"caf\xe9.jpg")).write_bytes(b"text")
    (folder / ".DS_Store").write_bytes(b"view")
    (folder / "labels.txt").write_bytes(b"text")
    (folder / "more.zip").write_bytes(zipped({"zipped.jpg": HORSE.read_bytes()}))
    client, sent, done = Client(url, transport=Lossy()), [], []
    before = len(list(client.jobs()))
    job = client.submit("horse2zebra", folder, progress=lambda *counts: sent.append(counts))
    paths = job.wait(progress=lambda *counts: done.append(counts)).download(tmp_path / "out")
    assert (sent[-1], done[-1], job.skipped) == ((11, 11), (10, 10), 1)
    assert len(list(client.jobs())) == before + 1
    assert [failure.name for failure in job.failures()] == ["caf_.jpg"] and len(paths) == 9
    for path in paths[:-1]:
        source = folder / path.relative_to(tmp_path / "out")
        assert path.read_bytes() == translator.translate(source).data
    job.delete()  # its second attempt finds the job gone
    with pytest.raises(errors.JobNotFound):
        Client(url).job(job.id)


def test_deleting_a_job_that_was_already_gone_is_an_error(url, folder):
    (job := Client(url).submit("horse2zebra", folder)).delete()
    with pytest.raises(errors.JobNotFound):
        job.delete()


@needs("nginx")
def test_a_proxys_path_prefix_is_kept(server, folder, tmp_path):
    with behind_nginx(server, tmp_path) as url:
        assert len(Client(url).submit("horse2zebra", folder).wait().download(tmp_path / "out")) == 7
        for path in ("/models/horse2zebra", "/jobs"):
            answer = httpx2.get(f"{url}{path}/?limit=1", follow_redirects=True)
            assert answer.is_success and answer.url == f"{url}{path}?limit=1"


def test_the_same_key_goes_on_with_the_same_job(url, folder):
    first, again = (Client(url).submit("horse2zebra", folder, key="été") for _ in range(2))
    assert (first.id, first.total) == (again.id, again.total)


def test_files_of_one_name_both_survive(url, folder, tmp_path):
    horse((20, 20)).save(tmp_path / "0.jpg")
    job = Client(url).submit("horse2zebra", [folder / "0" / "0.jpg", tmp_path / "0.jpg"])
    assert [path.name for path in job.wait().download(tmp_path / "out")] == ["0.jpg", "0-2.jpg"]


def test_a_download_does_not_overwrite_the_inputs(url, folder):
    with pytest.raises(errors.OptionError, match="overwrite"):
        Client(url).submit("horse2zebra", folder).wait().download(folder)
    assert (folder / "0" / "0.jpg").read_bytes() == photos(1)["0/0.jpg"]
