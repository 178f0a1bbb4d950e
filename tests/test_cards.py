import pytest

from mixergan.errors import BundleError
from mixergan.zoo import bundle
from mixergan.zoo.bundle import CARD, Bundle
from tests.support import copy_bundle


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_card_that_is_not_utf_8_is_named_and_can_still_be_copied(encoding, tmp_path):
    copy_bundle(tmp_path)
    (tmp_path / CARD).write_text("Café", encoding)
    with pytest.raises(BundleError, match=f"{CARD} is not UTF-8"):
        Bundle.open(tmp_path).read_card()
    bundle.copy_bundle(tmp_path, tmp_path / "copy")
    assert (tmp_path / "copy" / CARD).read_text(encoding) == "Café"


def test_a_card_that_was_saved_on_windows_reads_as_any_other(tmp_path):
    copy_bundle(tmp_path)
    (tmp_path / CARD).write_text("## Scores\nCafé\n", "utf-8-sig", newline="\r\n")
    assert Bundle.open(tmp_path).read_card() == "## Scores\nCafé\n"
