"""The finder's labels, and the pictures that are made up from them."""

import cv2
import numpy as np
from PIL import Image

from mixergan.training.data.clutter import add_clutter
from mixergan.training.data.domain import Domain, Folders
from mixergan.training.data.labels import PERSON, SUBJECT, is_doubtful
from mixergan.training.data.scenes import Scenes, unlabelled


def test_clutter_hides_a_subject_and_its_label_alike():
    scene = np.zeros((128, 160, 6), np.uint8)
    scene[32:96, 40:120, [0, 3]] = 255  # a red subject
    blue = unlabelled(np.full((128, 160, 3), (0, 0, 255), np.uint8))
    hidden = []
    for seed in range(40):
        add_clutter(cluttered := scene.copy(), blue, np.random.default_rng(seed))
        assert np.array_equal(cluttered[..., 0], cluttered[..., 3])
        hidden.append(1 - cluttered[..., 3].sum() / scene[..., 3].sum())
    assert min(hidden) == 0 and 0.1 < max(hidden) < 0.7


def test_a_scene_with_no_subject_gets_clutter_too():
    scene, white = np.zeros((96, 96, 6), np.uint8), np.full((96, 96, 3), 255, np.uint8)
    add_clutter(scene, unlabelled(white), np.random.default_rng(0))
    assert scene[..., :3].any() and not scene[..., 3:].any()


def test_an_outline_is_doubtful_for_a_missing_part_and_not_for_its_soft_edge():
    logits = np.full((128, 128), -10, np.float32)
    logits[30:100, 30:80] = 5
    assert not is_doubtful(cv2.GaussianBlur(logits, (0, 0), 2)[None])
    logits[30:55, 80:105] = -1
    assert is_doubtful(cv2.GaussianBlur(logits, (0, 0), 2)[None])


def test_a_subject_with_a_person_is_drawn_more_often(tmp_path):
    for shade in range(20):
        Image.new("RGB", (64, 64), (shade, 0, 0)).save(tmp_path / f"{shade}.png")
    domain = Domain.prepare(tmp_path, tmp_path / "cache", 64)
    for index in range(len(domain)):
        labels = np.zeros((64, 64, 3), np.uint8)
        labels[24:56, 8:56, SUBJECT], labels[4:24, 24:40, PERSON] = 255, 255 * (index == 0)
        domain.save_labels(index, labels)

    scenes, random = Scenes(Folders(domain, domain), None, 0), np.random.default_rng(0)
    shades = [scenes.with_subject((32, 32), random)[0, 0, 0] for _ in range(400)]
    assert 0.12 < shades.count(domain.picture(0)[0, 0, 0]) / 400 < 0.3
