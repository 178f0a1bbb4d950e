"""Subjects that overlap are painted one by one."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mixergan import Translator
from mixergan.pipeline.apart import MOST_MEMBERS, Member, cut_apart
from mixergan.pipeline.boxes import Box
from mixergan.pipeline.find import View
from mixergan.pipeline.fit import stretch
from tests.support import ROOT

ZEBRA = ROOT / "app" / "static" / "sample-zebra.jpg"


def cut(mask, seams, window=Box(0, 0, 600, 400)):  # noqa: B008
    view = View(window, [seams] * 4, {"seams"})
    return cut_apart(Member(window, mask, stretch(mask, window.shape)), [view], (256, 256))


def seams_at(*columns):
    seams = np.full((100, 150), -8, np.float32)
    seams[:, columns] = 5
    return cv2.dilate(seams, None)


def opacity_of(member, shape):
    opacity = np.zeros(shape, np.uint8)
    opacity[member.window.slices] = stretch(member.opacity, member.window.shape)
    return opacity


def test_a_group_is_cut_along_its_seam():
    larger, smaller = cut(np.full((40, 60), 255, np.uint8), seams_at(100))
    assert opacity_of(larger, (400, 600))[:, :395].all()
    assert not opacity_of(larger, (400, 600))[:, 415:].any()
    assert smaller.window.left > 350 and smaller.window.right == 600


def test_a_subject_behind_a_post_or_with_a_seam_across_its_tail_stays_whole():
    mask = np.full((40, 60), 255, np.uint8)
    assert len(cut(mask, seams_at(4))) == 1
    mask[:, 28:32] = 0
    assert len(cut(mask, seams_at(75))) == 1


def test_a_faint_seam_cuts_nothing():
    assert len(cut(np.full((40, 60), 255, np.uint8), seams_at(75).clip(max=-1))) == 1


@given(st.lists(st.integers(0, 149), min_size=1, max_size=12), *[st.integers(8, 700)] * 2)
def test_the_members_leave_none_of_the_group_unpainted(columns, height, width):
    mask = cv2.ellipse(np.zeros((80, 120), np.uint8), (60, 40), (55, 30), 0, 0, 360, 255, -1)
    members = cut(mask, seams_at(*columns), Box(0, 0, width, height))
    covered = np.max([opacity_of(member, (height, width)) for member in members], axis=0)
    assert len(members) <= MOST_MEMBERS
    assert np.array_equal(covered, stretch(mask, (height, width)))


def test_zebra2horse_paints_one_zebra_whole_and_two_that_overlap_apart(monkeypatch):
    translator, painted = Translator.load("zebra2horse"), []
    paint = translator.pipeline.paint
    monkeypatch.setattr(
        translator.pipeline, "paint", lambda *arguments: painted.append(1) or paint(*arguments)
    )
    photo = Image.open(ZEBRA)
    translator(photo)
    assert len(painted) == 1

    mask = translator(photo, result="mask").convert("L")
    left, _, right, _ = mask.getbbox()
    photo.paste(photo.copy(), ((right - left) // 3, 20), mask)
    painted.clear()
    translator(photo)
    assert len(painted) > 1
