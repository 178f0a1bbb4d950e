"""`python -m benchmarks [PART...]` prints the tables of docs/benchmarks.md. It needs `wrk`."""

import importlib
import os
import sys
import tempfile

PARTS = ["serving", "strain", "jobs", "photos", "features"]
PARTS += ["largest", "memory", "generator", "training"]

with tempfile.TemporaryDirectory() as os.environ["MIXERGAN_HOME"]:
    os.environ["MIXERGAN_DEVICE"] = "cpu"
    for part in sys.argv[1:] or PARTS:
        importlib.import_module(f"benchmarks.{part}").main()
