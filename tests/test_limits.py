"""A picture is admitted or refused on its header alone. These files have no more than that."""

from concurrent.futures import Future

import pytest

from mixergan.errors import ImageTooLarge
from mixergan.imaging import Limits, open_source, read
from mixergan.options import Options
from tests.pictures import claiming, png
from tests.support import horse, saved

JPEG = saved(horse((32, 32)), "JPEG")
PROGRESSIVE = saved(horse((32, 32)), "JPEG", progressive=True, subsampling=0)


def lossless_webp(width, height):
    data = saved(horse((32, 32)), "WEBP", lossless=True)
    return data[:21] + (width - 1 | height - 1 << 14).to_bytes(4, "little") + data[25:]


class Quoter:
    """Stands where a scheduler would, and answers with the megabytes that it was asked for."""

    def submit(self, work, memory, background):
        (answer := Future()).set_result(memory / 2**20)
        return answer


def megabytes(translator, data, **options):
    return translator.submit(Quoter(), data, Options(**options)).result()


def test_pixels_sides_and_bytes_are_limited():
    assert open_source(png(21_000, 10_000, 8, 2, [b""]), Limits()).pixel_count == 210e6
    with pytest.raises(ImageTooLarge, match=r"21001x10000.*210 megapixels"):
        open_source(png(21_001, 10_000, 8, 2, [b""]), Limits())
    with pytest.raises(ImageTooLarge, match="1,000,000 pixels a side"):
        open_source(png(99_000_000, 1, 8, 2, [b""]), Limits())
    with pytest.raises(ImageTooLarge, match=r"0\.0001 MB"):
        open_source(JPEG, Limits(megabytes=0.0001))


@pytest.mark.parametrize("size", [(16_320, 12_240), (16_384, 12_288)])
def test_the_photos_of_200_megapixel_phones_are_admitted(translator, size):
    assert 600 < megabytes(translator, claiming(JPEG, *size)) <= Limits.working_megabytes


def test_a_picture_is_charged_for_what_its_kind_takes(translator):
    size = 10_000, 10_000
    plain, rgb = (megabytes(translator, x) for x in (claiming(JPEG, *size), png(*size, 8, 2, [])))
    assert megabytes(translator, claiming(PROGRESSIVE, *size)) > 1.2 * plain
    assert megabytes(translator, png(*size, 16, 6, [])) > 1.5 * rgb
    assert megabytes(translator, JPEG) < 1


def test_a_picture_that_cannot_fit_is_refused_with_a_remedy_that_works(translator):
    data = lossless_webp(10_000, 9_900)
    with pytest.raises(ImageTooLarge, match=r"MB of memory.*max_side.*WORKING_MEGABYTES"):
        translator.translate(data)
    assert megabytes(translator, data, format="png") < Limits.working_megabytes
    assert megabytes(translator, data, max_side=4000) < Limits.working_megabytes
    with pytest.raises(ImageTooLarge, match=r"MB of memory.*Send a smaller one"):
        read(claiming(PROGRESSIVE, 16_000, 12_000))


@pytest.mark.parametrize("size", [(1_000_000, 1), (1, 1_000_000)])
def test_the_longest_picture_is_translated(translator, size):
    assert translator(png(*size, 8, 0, [bytes(size[0])] * size[1])).size == size
