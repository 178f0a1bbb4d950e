"""The largest input that is accepted."""

from dataclasses import dataclass

from mixergan.errors import ImageError, ImageTooLarge

LONGEST_SIDE = 1_000_000  # libpng's limit. Decoders and filters need memory for whole rows
LEAST_FRAME_PIXELS = 256 * 256  # a smaller frame takes a model just as long


@dataclass(frozen=True)
class Limits:
    megabytes: float = 64
    megapixels: float = 210
    working_megabytes: float = 1350

    def check_bytes(self, count: int) -> None:
        if count > self.megabytes * 2**20:
            raise ImageTooLarge(
                f"The file is over the limit of {self.megabytes:g} MB. "
                "Send a smaller one, or raise MIXERGAN_MAX_MEGABYTES."
            )

    def check_pixels(self, width: int, height: int, frames: int = 1) -> None:
        if not width * height:
            raise ImageError("The picture has no pixels.")
        size, pixels = f"{width}x{height}", width * height
        if frames > 1:
            size += f" in {frames} frames"
            if pixels < LEAST_FRAME_PIXELS:
                size += " (each counts as 256x256)"
            pixels = frames * max(pixels, LEAST_FRAME_PIXELS)
        if pixels > self.megapixels * 1e6:
            raise ImageTooLarge(
                f"The picture is {size}, over the limit of {self.megapixels:g} megapixels. "
                "Send a smaller one, or raise MIXERGAN_MAX_MEGAPIXELS."
            )
        if max(width, height) > LONGEST_SIDE:
            raise ImageTooLarge(
                f"The picture is {size}, over the limit of {LONGEST_SIDE:,} pixels a side. "
                "Send it in parts."
            )

    def check_memory(self, needed: float, remedy: str = "Send a smaller one") -> None:
        if needed > self.working_megabytes * 2**20:
            raise ImageTooLarge(
                f"The picture would take {needed / 2**20:.0f} MB of memory, over the limit of "
                f"{self.working_megabytes:g} MB. {remedy}, or raise MIXERGAN_WORKING_MEGABYTES."
            )
