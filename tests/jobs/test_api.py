import io
import json
import struct
import tracemalloc
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import inflate64
import pytest
from mixergan.app.forms import FormFile
from mixergan.app.jobs.intake.members import list_members
from mixergan.app.jobs.limits import JobLimits

from mixergan import Translator
from mixergan.errors import JobTooLarge
from tests.jobs.helpers import (
    MODEL,
    SLOW,
    SMALL,
    assert_whole,
    finish,
    form,
    photos,
    post,
    query,
    results,
    stored_files,
    submit,
    wait_for_some,
    zipped,
)
from tests.support import assert_problem, opened, patched, saved, serving, start_upload, wait_until

JPEG, PNG = saved(SMALL, "JPEG"), saved(SMALL)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    limits = {"MAX_JOB_FILES": 1500, "MAX_UPLOAD_GIGABYTES": 0.5, "MAX_MEGABYTES": 1}
    settings = {f"MIXERGAN_{name}": value for name, value in limits.items()}
    with serving(MIXERGAN_HOME=tmp_path_factory.mktemp("home"), **settings) as client:
        yield client


@pytest.mark.parametrize(("model", "count"), [(MODEL, 140), ("horse2zebra", 12)])
def test_a_job_gives_what_single_requests_do(model, count, client):
    files, translator = photos(count), Translator.load(model)
    info = assert_whole(client, submit(client, files, model=model), files, translator)
    assert info["revision"] == translator.bundle.revision
    assert f'mixergan_jobs{{model="{model}",status="completed"}}' in client.get("/metrics").text


def test_options_apply_and_the_suffix_follows_the_format(client):
    files = {"a.JPEG": JPEG, "b.bmp": saved(SMALL, "BMP"), "no suffix": PNG}
    for options, names in [
        ({}, ["a.JPEG", "b.jpg", "no suffix"]),
        ({"format": "png", "max_side": 32}, ["a.png", "b.png", "no suffix.png"]),
    ]:
        finish(client, job := submit(client, files, **options))
        assert list(outputs := results(client, job)) == names
        assert opened(outputs[names[0]]).width == options.get("max_side", 64)


def test_a_bad_picture_fails_alone_with_its_name_and_cause(client):
    damaged = bytearray(zipped({"bent.jpg": JPEG}))
    damaged[200] ^= 1
    files = {"good.jpg": JPEG, "cut.jpg": JPEG[:-300], "notes.gif": b"text", "empty.png": b""}
    files |= {"big.png": PNG + bytes(2**20), "a.zip": bytes(damaged), "b.zip": bytes(damaged[:99])}
    info = finish(client, job := submit(client, files))
    assert (info["status"], info["total"], info["succeeded"], info["failed"]) == (
        "completed",
        7,
        1,
        6,
    )
    words = {"cut.jpg": "cut off", "notes.gif": "not a picture", "empty.png": "empty"}
    words |= {"big.png": "1 MB", "bent.jpg": "damaged", "b.zip": "archive is cut off"}
    assert all(words.pop(f["name"]) in f["cause"] for f in info["failures"]) and not words
    assert list(results(client, job)) == ["good.jpg"]


def test_files_that_are_not_pictures_are_skipped_and_counted(client):
    labels = {f"labels/{n}.txt": b"0 0.5 0.5 0.2 0.2" * n for n in range(3)}
    others = {"clip.mp4": bytes(2**20 + 1), "raw.dng": saved(SMALL, "TIFF", tiffinfo={254: 1})}
    job = submit(client, {"a.jpg": JPEG, "no suffix": JPEG} | others, open=True)
    client.post(f"{job}/files", files=form({"labels.zip": zipped(labels)})).raise_for_status()
    client.post(f"{job}/close").raise_for_status()
    info = finish(client, job)
    assert [info[name] for name in ("total", "succeeded", "failed", "skipped")] == [2, 2, 0, 5]


def test_a_zip_that_is_not_one_fails_and_is_not_skipped(client):
    info = finish(client, submit(client, {"a.zip": b"<h1>Not found</h1>", "b.ZIP": b""}))
    assert (info["failed"], info["skipped"]) == (2, 0)


def test_zips_as_macos_and_windows_make_them(client):
    def unflagged(name, encoding, others):
        stand_in = "x" * len(raw := name.encode(encoding))
        return zipped({stand_in: JPEG} | others).replace(stand_in.encode(), raw)

    litter = {"__MACOSX/été/._a.jpg": b"fork", "été/.DS_Store": b"view", "empty/": b""}
    mac = unflagged("été/馬.jpg", "utf-8", litter)
    windows = unflagged("Größe\\Søren.jpg", "cp850", {"Thumbs.db": b"thumbs"})
    info = finish(client, job := submit(client, {"mac.zip": mac, "windows": windows}))
    assert info["total"] == 2 and list(results(client, job)) == ["été/馬.jpg", "Größe/Søren.jpg"]


def test_a_zips_unicode_path_field_names_the_file_unless_it_is_stale(client):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for plain, checked, name in [("_.jpg", b"_.jpg", "馬.jpg"), ("new.jpg", b"old", "old.jpg")]:
            field = struct.pack("<BI", 1, zlib.crc32(checked)) + name.encode()
            info = zipfile.ZipInfo(plain)
            info.extra = struct.pack("<HH", 0x7075, len(field)) + field
            archive.writestr(info, JPEG)
    finish(client, job := submit(client, {"a.zip": buffer.getvalue()}))
    assert list(results(client, job)) == ["馬.jpg", "new.jpg"]


def test_a_forms_encoded_file_name_is_read(client):
    names = [
        b"filename=\"?.jpg\"; filename*=UTF-8''%E9%A6%AC.jpg",
        b"filename*=iso-8859-1'fr'%E9.jpg",
    ]
    head = b"--x\r\nContent-Disposition: form-data; name=files; %s\r\n\r\n"
    body = b"".join(head % name + JPEG + b"\r\n" for name in names) + b"--x--\r\n"
    kind = {"content-type": "multipart/form-data; boundary=x"}
    answer = client.post("/jobs?model=horse2zebra", content=body, headers=kind)
    finish(client, job := f"/jobs/{answer.json()['id']}")
    assert list(results(client, job)) == ["馬.jpg", "é.jpg"]


def test_a_file_needs_no_name_but_a_path_is_not_a_file(client):
    assert finish(client, submit(client, [(None, JPEG), (None, PNG), (None, b"")]))["total"] == 2
    assert_problem(post(client, [(None, "photos/été.jpg")]), 422, "text in the field 'files'")


def test_a_zips_members_go_into_the_zips_folder(client):
    archive = zipped({"day/1.jpg": JPEG, "C:/2.jpg": JPEG})
    finish(client, job := submit(client, {"2023/trip.zip": archive, "2024/trip.zip": archive}))
    assert list(results(client, job)) == [
        f"{year}/{name}" for year in (2023, 2024) for name in ("day/1.jpg", "2.jpg")
    ]


def test_every_result_has_a_name_that_can_be_written(client, tmp_path):
    longest = "é" * 125 + "x.jpg"
    names = [longest, longest.upper(), "y" * 255, "/".join(["z" * 255] * 20)]
    finish(
        client, job := submit(client, {"a.zip": zipped(dict.fromkeys(names, JPEG))}, format="webp")
    )
    zipfile.ZipFile(io.BytesIO(client.get(f"{job}/results").content)).extractall(tmp_path)
    assert len([path for path in tmp_path.rglob("*.webp") if path.is_file()]) == len(names)


def test_a_zip_with_too_many_files_is_refused_before_its_directory_is_loaded():
    one = zipped({"a.jpg": b""})
    start, end = one.index(b"PK\x01\x02"), one.index(b"PK\x05\x06")
    directory = one[start:end] * 400_000  # and the archive claims to have one entry
    tail = struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 1, 1, len(directory), start, 0)
    file = FormFile(buffer := io.BytesIO(), "files", "a.zip")
    file.size = buffer.write(one[:start] + directory + tail)
    tracemalloc.start()
    try:
        with pytest.raises(JobTooLarge, match="300000 files"):
            list_members([file], JobLimits(files=300_000, gigabytes=1))
        assert tracemalloc.get_traced_memory()[1] < len(directory) / 4
    finally:
        tracemalloc.stop()


def test_a_zip_that_explorer_packed_with_deflate64(client, translator):
    deflater, buffer = inflate64.Deflater(), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(info := zipfile.ZipInfo("a.png"), deflater.deflate(PNG) + deflater.flush())
        info.compress_type, info.file_size, info.CRC = 9, len(PNG), zlib.crc32(PNG)
    assert_whole(client, submit(client, {"a.zip": buffer.getvalue()}), {"a.png": PNG}, translator)


def test_names_stay_inside_and_no_two_results_share_one(client):
    names = ["a.bmp", "a.jpg", "A.JPG", "a-2.jpg", "../../up.jpg", "/root.jpg", "C:\\c.jpg"]
    members = dict.fromkeys([*names, "d.jpg", "d.jpg/e.jpg"], JPEG) | {"a.bmp": saved(SMALL, "BMP")}
    finish(client, job := submit(client, [("all.zip", zipped(members)), ("a.jpg", JPEG)]))
    assert list(results(client, job)) == [
        *("a-3.jpg", "a.jpg", "A-4.JPG", "a-2.jpg", "up.jpg", "root.jpg", "c.jpg"),
        *("d-2.jpg", "d.jpg/e.jpg", "a-5.jpg"),
    ]


def test_an_idempotency_key_makes_one_job_of_one_content(client):
    key = {"idempotency-key": "once"}
    with ThreadPoolExecutor(4) as pool:
        (job,) = set(pool.map(lambda _: submit(client, {"a.jpg": JPEG}, headers=key), range(4)))
    assert finish(client, job)["total"] == 1
    assert_problem(post(client, {"a.jpg": PNG}, key), 422, "Idempotency-Key")
    assert_problem(post(client, {"a.jpg": JPEG}, key, strength=0.5), 422, "Idempotency-Key")


def test_an_open_job_takes_uploads_that_are_safe_to_repeat(client):
    job = submit(client, {}, open="true")
    for name in ("a.jpg", "b.jpg", "a.jpg"):
        assert client.post(f"{job}/files", files=form({name: JPEG})).status_code == 202
    wait_until(lambda: client.get(job).json()["succeeded"] == 2)
    assert_problem(client.get(f"{job}/results"), 409, "still open")
    assert list(results(client, job, partial=True)) == ["a.jpg", "b.jpg"]
    assert client.post(f"{job}/close").json()["status"] == "completed"
    assert client.post(f"{job}/files", files=form({"b.jpg": JPEG})).json()["total"] == 2
    assert_problem(client.post(f"{job}/files", files=form({"c.jpg": JPEG})), 409, "closed")


def test_lists_are_paged(client):
    job = submit(client, {f"{n}.jpg": b"text" for n in range(1200)})
    page = client.get(job, params={"limit": 1000})
    rest = client.get(job + page.links["next"]["url"])
    assert [f["name"] for f in rest.json()["failures"]] == [f"{n}.jpg" for n in range(1000, 1200)]
    assert "next" not in rest.links
    submit(client, {"a.jpg": JPEG})
    page = client.get("/jobs", params={"limit": 1})
    assert job.endswith(client.get("/jobs" + page.links["next"]["url"]).json()[0]["id"])


def test_what_cannot_be_a_job_is_refused_and_leaves_none(client):
    before, one = client.get("/jobs").json(), {"a.jpg": JPEG}
    many = {f"{n}.jpg": b"" for n in range(1501)}
    assert_problem(post(client, many), 413, "1500 files")
    assert_problem(post(client, {"a.zip": zipped(many)}), 413, "1500 files")
    assert_problem(post(client, {"a.zip": zipped({"a": bytes(2**28 + 1)})}), 413, "times its size")
    with start_upload(
        client, 10**9, path="/jobs", headers="Content-Type: multipart/form-data; boundary=x\r\n"
    ) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert_problem(post(client, {}), 422, "no pictures")
    assert_problem(post(client, one, model="unicorn"), 404, "horse2zebra")
    assert_problem(post(client, one, stregth=0), 422, "stregth")
    assert_problem(client.post("/jobs", files={"file": JPEG}), 422, "`files`")
    cut = client.build_request("POST", "/jobs", data={"model": "horse2zebra"}, files=form(one))
    kind = {"content-type": cut.headers["content-type"]}
    assert_problem(client.post("/jobs", content=cut.read()[:-99], headers=kind), 422, "cut off")
    assert [job["id"] for job in client.get("/jobs").json()] == [job["id"] for job in before]


def test_cancelling_keeps_what_is_done_and_deleting_leaves_nothing(home, tmp_path):
    unfinished = "SELECT * FROM workflow_status WHERE status != 'DELAYED'"
    with (tmp_path / "log").open("w") as log, serving(patched(SLOW), log=log) as client:
        cancelled, deleted = (submit(client, photos(900)) for _ in range(2))
        wait_for_some(client, cancelled)
        info = client.post(f"{cancelled}/cancel").json()
        assert info["status"] == "cancelled" and 0 < info["succeeded"] < 900
        wait_for_some(client, deleted)
        assert client.delete(deleted).status_code == 204
        assert_problem(client.get(deleted), 404, "no job")
        assert finish(client, submit(client, photos(3)))["succeeded"] == 3
        assert len(results(client, cancelled)) == info["succeeded"]
        wait_until(lambda: not query(home, None, unfinished))
        wait_until(lambda: stored_files(home, deleted) == ([], []))
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert not [line for line in lines if line["level"] == "ERROR"]


def test_a_revision_is_stored_once_and_goes_with_its_last_job(home):
    def stored_bytes():
        files = (home / "jobs" / "files").rglob("*")
        return sum(file.stat().st_size for file in files if file.is_file())

    with serving(MIXERGAN_RUN_JOBS="false") as client:
        jobs = [submit(client, {}, open=True)]
        one_model = stored_bytes()
        jobs += [submit(client, {}, open=True) for _ in range(3)]
        for job in jobs:
            assert stored_bytes() == one_model > 0
            client.delete(job)
        assert stored_bytes() == 0


def test_every_server_process_works_on_jobs_from_a_fresh_home(home):
    with serving(flags=["--workers=2"]) as client:
        assert finish(client, submit(client, photos(1)))["succeeded"] == 1
        wait_until(lambda: len(query(home, None, "SELECT * FROM mixergan_workers")) == 2)


def test_a_key_sees_only_its_own_jobs(home):
    with serving(MIXERGAN_API_KEYS="ours,theirs") as client:
        jobs = {}
        for key in ("ours", "theirs"):
            client.headers["authorization"] = f"Bearer {key}"
            jobs[key] = submit(client, photos(1), headers={"idempotency-key": "same"}, open=True)
        assert [f"/jobs/{job['id']}" for job in client.get("/jobs").json()] == [jobs["theirs"]]
        calls = ["GET ", "GET /results", "POST /files", "POST /close", "POST /cancel", "DELETE "]
        for method, path in (call.split(" ") for call in calls):
            assert_problem(client.request(method, jobs["ours"] + path), 404, "no job")


def test_a_key_that_is_given_a_name_keeps_its_jobs_and_can_then_be_changed(home):
    def post_with(key):
        client.headers["authorization"] = f"Bearer {key}"
        return submit(client, photos(1), headers={"idempotency-key": "once"})

    with serving(MIXERGAN_API_KEYS="old", MIXERGAN_RUN_JOBS="false") as client:
        job = post_with("old")
    with serving(MIXERGAN_NAMED_KEYS="ann=old,ann=new==", MIXERGAN_RUN_JOBS="false") as client:
        assert post_with("new==") == job
    with serving(MIXERGAN_NAMED_KEYS="ann=new==,bob=old", MIXERGAN_RUN_JOBS="false") as client:
        assert client.get(job, headers={"authorization": "Bearer new=="}).is_success
        assert_problem(client.get(job, headers={"authorization": "Bearer old"}), 404, "no job")


def test_with_a_retention_time_only_ended_jobs_go(home):
    with serving(MIXERGAN_JOB_RETENTION_DAYS=1e-6) as client:
        still_open, ended = submit(client, photos(1), open=True), submit(client, photos(1))
        wait_until(lambda: client.get(ended).status_code == 404)
        assert client.get(still_open).is_success
