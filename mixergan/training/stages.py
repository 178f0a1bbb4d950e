"""Builds the objective that trains each of a model's networks."""

import torch

from mixergan.errors import TrainingError
from mixergan.nn import LiteGenerator, build_generator
from mixergan.nn.finder import Finder
from mixergan.training.data.curation import curate, lookalikes
from mixergan.training.data.domain import Folders
from mixergan.training.data.faces import label_faces
from mixergan.training.data.outliner import Outliner
from mixergan.training.data.patches import Patches, has_large_subjects
from mixergan.training.data.subjects import label_seams
from mixergan.training.export.onnx_weights import load_network
from mixergan.training.hardware import Hardware
from mixergan.training.objectives.base import Objective
from mixergan.training.objectives.cycle import CycleObjective
from mixergan.training.objectives.detail import DetailObjective
from mixergan.training.objectives.find import FindObjective
from mixergan.training.objectives.style import StyleObjective
from mixergan.training.objectives.subject import SubjectObjective
from mixergan.training.objectives.whole import WholeObjective
from mixergan.training.run import Description, Run
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import Stage


def build_objective(
    stage: Stage,
    run: Run,
    description: Description,
    everything: Folders,
    hardware: Hardware,
    base: Bundle | None,
    reverse: Bundle | None,
) -> Objective:
    recipe = description.recipe.for_stage(stage, description.stages)
    source, target = (domain.training_part() for domain in everything[:2])
    pictures = everything._replace(source=source, target=target)
    if reverse and bool(reverse.manifest.finder) != description.masks:
        kind = "a subject" if description.masks else "the whole picture"
        raise TrainingError(f"This run changes {kind}, and so must its --reverse model.")
    undone = load_network(reverse) if reverse and stage == "painter" else None
    torch.manual_seed(recipe.seed)

    objective: Objective
    if recipe.objective == "cycle":
        objective = CycleObjective(recipe, pictures)
    elif recipe.scope == "style":
        objective = StyleObjective(recipe, Folders(source, target))
    elif not description.masks:
        telling = curate(source, target, hardware, masks=False)
        objective = WholeObjective(recipe, Folders(*telling, pictures.others), undone, target)
    elif stage == "painter":
        matched = Folders(*curate(source, target, hardware, masks=True))
        objective = SubjectObjective(recipe, matched, undone)
    elif stage == "finder":
        similar = pictures.others and lookalikes(pictures.others, source, hardware)
        faces = seams = None
        with hardware.leader_first():
            if description.eyes and recipe.steps != 0:  # a finder that is kept needs no labels
                faces = label_faces(source, hardware.device)
            if description.seams and recipe.steps != 0:
                seams = label_seams(source, Outliner(hardware))
        options = description.finder_options
        objective = FindObjective(recipe, options, pictures, similar, faces, seams)
    else:
        size = recipe.subject_sizes[-1]
        if not has_large_subjects(everything, size):  # then the base's is kept
            recipe = recipe.model_copy(update={"steps": 0, "minutes": None})
        painter = build_generator(description.architecture)
        painter.load_state_dict(run.checkpoints("painter").load_weights("last", recipe.direction))
        objective = DetailObjective(recipe, Patches(pictures, painter, size))

    if base and stage in base.manifest.networks:
        network, weights = objective.generator, load_network(base, stage).state_dict()
        if isinstance(network, LiteGenerator | Finder):
            network.start_from(weights)
        else:
            network.load_state_dict(weights)
    return objective
