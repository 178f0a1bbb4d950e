"""A peer on LitServe: `python -m benchmarks.peers RUNTIME MODEL WORKERS PORT`.

Each gets our JPEG codec, and an equal share of the cores for each of its workers.
"""

import sys
from typing import Any

import cv2
import litserve
import numpy as np
import simplejpeg
from fastapi import Request, Response

import mixergan  # noqa: F401 (it turns the runtimes' usage reports off)
from mixergan.imaging.encode import DEFAULT_QUALITY


def eager(_: str, threads: int) -> Any:
    import torch

    from benchmarks.plain_cyclegan import generator

    torch.set_num_threads(threads)
    network = generator().eval()

    @torch.inference_mode()
    def run(batch: np.ndarray) -> np.ndarray:
        x = network(torch.from_numpy(batch).permute(0, 3, 1, 2).contiguous() / 127.5 - 1)
        return (x * 127.5 + 127.5).byte().permute(0, 2, 3, 1).contiguous().numpy()

    return run


def onnxruntime(model: str, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda batch: session.run(None, {"pictures": batch})[0]


def openvino(model: str, threads: int) -> Any:
    from mixergan.runtime.openvino import ov

    graph = ov.Core().read_model(model)
    graph.reshape([1, 256, 256, 3])
    config = {"INFERENCE_PRECISION_HINT": "bf16", "INFERENCE_NUM_THREADS": threads}
    compiled = ov.Core().compile_model(graph, "CPU", config | {"ENABLE_CPU_PINNING": False})
    return lambda batch: compiled(batch)[0]


class Peer(litserve.LitAPI):
    def setup(self, device: str) -> None:
        runtime, model, workers, _ = sys.argv[1:]
        self.run = globals()[runtime](model, cv2.getNumberOfCPUs() // int(workers))

    def decode_request(self, request: Request) -> np.ndarray:
        return simplejpeg.decode_jpeg(request["file"].file.read())[None]

    def predict(self, batch: np.ndarray) -> np.ndarray:
        return self.run(batch)

    def encode_response(self, batch: np.ndarray) -> Response:
        picture = simplejpeg.encode_jpeg(batch[0], DEFAULT_QUALITY, colorsubsampling="420")
        return Response(picture, media_type="image/jpeg")


if __name__ == "__main__":
    peer = litserve.LitServer(Peer(), accelerator="cpu", workers_per_device=int(sys.argv[3]))
    quiet = {"log_level": "error", "generate_client_file": False}
    peer.run(host="127.0.0.1", port=int(sys.argv[4]), **quiet)
