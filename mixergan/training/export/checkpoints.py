"""Reads other people's PyTorch checkpoints, without running anything in them."""

import pickle
from pathlib import Path

import torch
from torch import Tensor

from mixergan.errors import TrainingError

State = dict[str, Tensor]


def read_checkpoint(path: Path) -> State:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise TrainingError(f"Cannot read {path}: {error.strerror}.") from None
    except Exception as error:  # a file that is not a checkpoint fails in any number of ways
        pickled = isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error)
        raise TrainingError(
            f"{path} holds Python objects, which are unsafe to load. Save its state_dict() alone."
            if pickled
            else f"{path} is not a PyTorch checkpoint, or it is cut off."
        ) from None
    if not isinstance(state, dict) or not all(
        isinstance(key, str) and isinstance(value, Tensor) for key, value in state.items()
    ):
        raise TrainingError(f"{path} is not a plain state_dict. Save one network's state_dict().")
    return state
