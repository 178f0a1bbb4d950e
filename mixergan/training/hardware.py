"""Where training runs: the device, its precision, and this process's place among its peers."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from mixergan.errors import DeviceError

T = TypeVar("T")


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise DeviceError("PyTorch finds no CUDA device. Check the driver, or use --device cpu.")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Emulated bfloat16 is slower than float32, so it has to be in the silicon."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    rank: int = 0
    processes: int = 1

    def __str__(self) -> str:
        threads = torch.get_num_threads()
        unit = f"{threads} CPU threads" if threads > 1 else "1 CPU thread"
        if self.device.type == "cuda":
            unit = torch.cuda.get_device_name()
        count = f"{self.processes} x " if self.processes > 1 else ""
        return f"{count}{unit} in {str(self.dtype).removeprefix('torch.')}"

    @property
    def leads(self) -> bool:
        """Only the leader validates, reports and writes the run."""
        return self.rank == 0

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def wait_for_device(self) -> None:
        """Asleep: reading a result would spin on a core that could be making a batch."""
        if self.device.type == "cuda":
            torch.cuda.current_stream().record_event(torch.cuda.Event(blocking=True)).synchronize()

    def from_leader(self, value: T) -> T:
        box = [value]
        if self.processes > 1:
            dist.broadcast_object_list(box)
        return box[0]

    def wait_for_all(self) -> None:
        if self.processes > 1:
            dist.barrier()

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """For filling the cache: the others wait, and then find the work done."""
        if not self.leads:
            self.wait_for_all()
        yield
        if self.leads:
            self.wait_for_all()


@contextmanager
def claim_hardware(device_name: str) -> Iterator[Hardware]:
    """Joins the process group if `torchrun` started us."""
    device = choose_device(device_name)
    torch.set_flush_denormal(True)  # denormal gradients slow a CPU down severalfold
    if device.type == "cuda":
        # `cudnn.benchmark` stays off: with batches of many shapes its trials take minutes.
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Hardware(device, fastest_dtype(device))
        return
    # The time-out has to outlast the leader's preparation of a large data set.
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=timedelta(hours=12))
    try:
        yield Hardware(device, fastest_dtype(device), dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()
