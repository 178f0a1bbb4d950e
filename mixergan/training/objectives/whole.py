"""The painter of a model that changes the whole picture, such as its season."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mixergan.imaging import Pixels, Shape
from mixergan.training.backbones import stack
from mixergan.training.data.augment import light, tinted
from mixergan.training.data.batches import any_picture, crop
from mixergan.training.data.crops import Subjects, log_uniform
from mixergan.training.data.domain import Domain, Folders
from mixergan.training.data.labels import PERSON
from mixergan.training.data.scenes import LABELS, cut_out, paste, unlabelled
from mixergan.training.objectives.adversarial import AdversarialObjective
from mixergan.training.objectives.losses import (
    invented_colour,
    invented_detail,
    lost_structure,
    palette_distance,
    uneven_colours,
)
from mixergan.training.recipe import Recipe

SHOWN_AGAIN = 0.25  # the share of sources whose middle is painted a second time
INSET = 32  # pixels, from a source's border to its middle's. A multiple of the painter's stride
BORDER = 8  # pixels
BAR = 24  # pixels: the length of a streak that the `bars` loss looks for


class WholeObjective(AdversarialObjective):
    matches_palette = True

    def __init__(
        self,
        recipe: Recipe,
        folders: Folders,
        reverse: nn.Module | None = None,
        reversed_targets: Domain | None = None,
    ) -> None:
        """`reversed_targets` are what `reverse` paints: the more kinds of scene, the better."""
        super().__init__(recipe, reverse, masked=False)
        self.folders, self.reversed_targets = folders, reversed_targets or folders.target
        inset = INSET if recipe.image_size >= 4 * INSET else 0
        self.middle = (slice(inset, -inset or None),) * 2
        self.people = Subjects(folders.others, PERSON) if folders.others else None

    def source(self, shape: Shape, random: np.random.Generator) -> Pixels:
        picture = crop(any_picture(self.folders.source, random), shape, random)
        return tinted(picture, random) if random.random() < self.recipe.recolour else picture

    def target(self, shape: Shape, random: np.random.Generator) -> Pixels:
        return crop(any_picture(self.folders.target, random), shape, random)

    def batch(self, random: np.random.Generator) -> dict[str, Tensor]:
        shape, count = self.choose_shape(self.recipe.image_size, random), self.recipe.batch_size

        def windows() -> Tensor:
            """Most touch a border, or the painter would put its palette where nothing judges."""
            sides = np.minimum(self.window * np.exp(random.uniform(-0.2, 0.4, count)), min(shape))
            room = np.array(shape[::-1]) - sides[:, None]
            corners = room * random.uniform(-1, 2, (count, 2)).clip(0, 1)
            return torch.from_numpy(np.column_stack([corners, sides])).float()

        sources = [self.source(shape, random) for _ in range(count)]
        again = sources[: math.ceil(SHOWN_AGAIN * count)]
        batch = {
            "source": stack(sources),
            "target": stack(self.target(shape, random) for _ in range(count)),
            "fake_windows": windows(),
            "real_windows": windows(),
            "middles": stack(with_person(one[self.middle], self.people, random) for one in again),
        }
        if self.reverse:
            chosen = [any_picture(self.reversed_targets, random) for _ in sources[::2]]
            batch["reversed"] = stack(crop(picture, shape, random) for picture in chosen)
            batch["light"] = light(len(chosen), random)
        return batch

    def losses(self, batch: dict[str, Tensor], step: Tensor) -> dict[str, Tensor]:
        source, target = batch["source"], batch["target"]
        fake, everywhere = self.generator(source), torch.ones_like(source[:, :1])
        judged = self.judge(
            self.view(fake, everywhere, batch["fake_windows"]),
            self.view(target, everywhere, batch["real_windows"]),
        )
        keeping = self.likeness(source, fake) | self.consistency(batch["middles"], fake)
        if self.recipe.loss_weights["bars"]:
            keeping["bars"] = invented_colour(source, fake, length=BAR)
        if self.recipe.loss_weights["evenness"]:
            keeping["evenness"] = uneven_colours(source, fake)
        judged |= {name: self.ramp(step) * loss for name, loss in keeping.items()}
        if self.matches_palette:
            judged["palette"] = palette_distance(fake, target)
        if self.reverse:
            judged["undoing"] = self.undoing(self.reverse, batch["reversed"], batch["light"])
        return judged | {"range": (fake.abs() - 1).relu().mean()}

    def undoing(self, reverse: nn.Module, real: Tensor, lit: Tensor) -> Tensor:
        """Real targets and what the reverse painter makes of them are pairs.

        They show which parts of a scene change and which stay, as a discriminator hardly does.
        """
        with torch.no_grad():
            shown = ((overdone(real, reverse(real).clamp(-1, 1)) + 1) * lit - 1).clamp(-1, 1)
        restored = self.generator(shown.contiguous(memory_format=torch.channels_last))
        error = F.avg_pool2d(restored - real, 4)
        return error.abs().mean() + 2 * (error - error.mean(1, keepdim=True)).abs().mean()

    def likeness(self, source: Tensor, fake: Tensor) -> dict[str, Tensor]:
        """The losses that keep it the same picture."""
        return {
            "structure": lost_structure(source, fake, cells=(1, 3)),
            "invention": invented_detail(source, fake),
            "streaks": invented_colour(source, fake),
        }

    def consistency(self, middles: Tensor, fake: Tensor) -> dict[str, Tensor]:
        """Scenery is painted the same beside a border or a person as it is without them.

        The person is left as they are.
        """
        photo, person = middles[:, :3], (middles[:, 3:] + 1) / 2
        painted = self.generator(photo.contiguous(memory_format=torch.channels_last))
        wanted = torch.lerp(fake.detach()[: len(photo), :, *self.middle], photo, person)
        error = (painted - wanted).abs()
        sides = error[..., :BORDER], error[..., -BORDER:]
        ends = error[:, :, :BORDER], error[:, :, -BORDER:]
        losses = {"borders": torch.stack([strip.mean() for strip in (*sides, *ends)]).mean()}
        if self.people:
            may_be_skin = person * (photo[:, :1] > photo[:, 2:] + 0.1)
            losses["bystanders"] = (error * (1 + 4 * may_be_skin)).mean()
        return losses


def overdone(before: Tensor, after: Tensor) -> Tensor:
    """Takes large changes further, by a random amount: a painter gives frost, and life deep snow.

    Those places come closer to white or black, and lose their texture.
    """
    change = F.avg_pool2d((after - before).mean(1, keepdim=True), 5, 1, 2)
    share = (4 * change.abs() - 0.6).clamp(0, 0.9) * torch.rand_like(change[..., :1, :1]).sqrt()
    return torch.lerp(after, 0.9 * change.sign(), share)


def with_person(picture: Pixels, people: Subjects | None, random: np.random.Generator) -> Pixels:
    """The fourth plane is the person's mask."""
    scene = unlabelled(picture)
    if people:
        person = cut_out(people, len(picture) * log_uniform(random, 0.3, 1), random)
        paste(scene, person, random.uniform([0.45, 0.1], [0.85, 0.9]))
    return scene[..., [0, 1, 2, LABELS + PERSON]]
