"""Makes the archives in this folder: what release 0.2 stores, after it is killed in mid-job.

    python -m tests.jobs.format_1.record CHECKOUT_OF_0_2

Each has the server's `home/`, the `model/` that its jobs used, and `answers.json`: what the server
said about each job, and the results that it gave. The one for PostgreSQL also has `dump.sql`.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.jobs.conftest import Postgres
from tests.jobs.helpers import SLOW, finish, results, submit, wait_for_some
from tests.support import horse, saved, serving

KEY, RETRY = {"authorization": "Bearer ours"}, {"idempotency-key": "once"}


def write_inverting_model(folder):
    shape = ["batch", "height", "width", 3]
    before, after = (helper.make_tensor_value_info(n, TensorProto.UINT8, shape) for n in "xy")
    white = numpy_helper.from_array(np.array(255, np.uint8), "white")
    nodes = [helper.make_node("Sub", ["white", "x"], ["y"])]
    graph = helper.make_graph(nodes, "invert", [before], [after], [white])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(data := model.SerializeToString())
    manifest = {"format_version": 1, "architecture": {"name": "invert"}}
    manifest |= {"working_shapes": [[16, 16]], "sha256": hashlib.sha256(data).hexdigest()}
    (folder / "manifest.json").write_text(json.dumps(manifest))


def record(checkout, folder, postgres):
    write_inverting_model(folder / "model")
    shutil.copytree(folder / "model", zoo := folder / "home" / "models" / "invert")
    (folder / "picture.png").write_bytes(picture := saved(horse((8, 8))))
    few = {"a.png": picture, "été/b.png": picture, "notes.txt": b"text"}
    many = {f"{n}.png": picture for n in range(600)}
    settings = {"MIXERGAN_HOME": folder / "home", "MIXERGAN_API_KEYS": "ours"}
    settings |= {"MIXERGAN_DATABASE_URL": postgres.url if postgres else "", "PYTHONPATH": checkout}
    command = [sys.executable, "-c", f"{SLOW}\nimport app.cli\napp.cli.main()"]
    with serving(command, checkout, **settings) as client:
        client.headers.update(KEY)
        jobs = {"completed": submit(client, few, model="invert", format="jpeg")}
        finish(client, jobs["completed"])
        jobs["open"] = submit(client, {"a.png": picture}, headers=RETRY, model="invert", open=True)
        wait_for_some(client, jobs["open"])
        jobs["cancelled"] = submit(client, dict(list(many.items())[:99]), model="invert")
        wait_for_some(client, jobs["cancelled"])
        client.post(f"{jobs['cancelled']}/cancel")
        jobs["half done"] = submit(client, many, model="invert")
        wait_for_some(client, jobs["half done"])
        answers = {
            name: {
                "info": client.get(job).json(),
                "results": {
                    path: hashlib.sha256(data).hexdigest()
                    for path, data in results(client, job, partial=True).items()
                },
            }
            for name, job in jobs.items()
        }
        client.process.kill()
    shutil.rmtree(zoo.parent)
    (folder / "answers.json").write_text(json.dumps(answers, indent=1))
    if postgres:
        dump = ["pg_dump", "--no-owner", "--file", folder / "dump.sql", postgres.url]
        subprocess.run(dump, check=True)
    shutil.make_archive(
        Path(__file__).with_name("postgres" if postgres else "sqlite"), "zip", folder
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as data:
        record(sys.argv[1], Path(scratch, "sqlite"), None)
        (server := Postgres(data)).start()
        record(sys.argv[1], Path(scratch, "postgres"), server)
        server.stop()
