"""The largest input that is accepted."""

from dataclasses import dataclass

from mixergan.errors import ImageError, ImageTooLarge


@dataclass(frozen=True)
class Limits:
    megabytes: float = 64
    megapixels: float = 100

    def too_many_pixels(self, size: str) -> ImageTooLarge:
        return ImageTooLarge(
            f"The picture is {size} over the limit of {self.megapixels:g} megapixels. "
            "Send a smaller one, or raise MIXERGAN_MAX_MEGAPIXELS."
        )

    def check_bytes(self, count: int) -> None:
        if count > self.megabytes * 2**20:
            raise ImageTooLarge(
                f"The file is over the limit of {self.megabytes:g} MB. "
                "Send a smaller one, or raise MIXERGAN_MAX_MEGABYTES."
            )

    def check_pixels(self, width: int, height: int) -> None:
        if not width * height:
            raise ImageError("The picture has no pixels.")
        if width * height > self.megapixels * 1e6:
            raise self.too_many_pixels(f"{width}x{height},")
