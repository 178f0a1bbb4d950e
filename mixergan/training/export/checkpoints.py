"""Reads other people's PyTorch checkpoints, without running anything in them."""

import pickle
import zipfile
from pathlib import Path

import torch
from torch import Tensor

State = dict[str, Tensor]

ZIP, PICKLE = b"PK\x03\x04", b"\x80"  # how PyTorch's new and old formats start
LUA_TORCH = b"\x03\0\0\0", b"\x04\0\0\0"  # a table, or a module


def check_download(path: Path) -> None:
    """Raises ValueError for the files that a failed download leaves in a model's place."""
    with path.open("rb") as file:
        start = file.read(256)
    if not start:
        raise ValueError("it is empty")
    if start.startswith(b"version https://git-lfs."):
        raise ValueError(
            "it is a Git LFS pointer, and not the model. Run `git lfs pull` in its repository"
        )
    if start.lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise ValueError("it is a web page, and not the model. Download the file that it links to")


def read_checkpoint(path: Path) -> State:
    """Raises ValueError with the reason, if the file is not one network's weights."""
    check_download(path)
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a file that is not a checkpoint fails in any number of ways
        raise ValueError(why_unreadable(path, error)) from None
    if not isinstance(state, dict):
        raise ValueError(f"it holds a {type(state).__name__}. Save the generator's state_dict()")
    if others := [k for k, v in state.items() if not (isinstance(k, str) and torch.is_tensor(v))]:
        raise ValueError(
            f"it is not a plain state_dict: it holds {', '.join(map(repr, others[:6]))}. "
            "Save the generator's state_dict() alone"
        )
    return state


def why_unreadable(path: Path, error: Exception) -> str:
    with path.open("rb") as file:
        start = file.read(4)
    if start == ZIP and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = {Path(name).name for name in archive.namelist()}
        if "constants.pkl" in names:
            return "it is a TorchScript program. Export it to ONNX, and import that"
        if "data.pkl" not in names:
            return "it is a ZIP archive of other files. Unpack it, and import the generator"
    if start in LUA_TORCH:
        return "it is a model for Lua's Torch, which PyTorch does not read"
    if not start.startswith((ZIP, PICKLE)):
        return "it is not a PyTorch checkpoint. If it is an ONNX file, end its name with .onnx"
    if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
        return "it holds Python objects, which are unsafe to load. Save its state_dict() alone"
    return "it is cut off or damaged. Download or copy it again"
