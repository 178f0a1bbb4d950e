"""The finder's labels, and the pictures that are made up from them."""

import cv2
import numpy as np
from PIL import Image

from mixergan.training.data.clutter import add_clutter, add_shade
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


def test_shade_darkens_a_part_of_a_scene_and_keeps_its_labels():
    scene = np.full((96, 128, 6), 200, np.uint8)
    add_shade(scene, np.random.default_rng(0))
    assert 0.2 < (scene[..., :3] < 200).mean() < 0.8 and (scene[..., 3:] == 200).all()


def test_a_companion_hides_a_part_of_the_subject_and_is_labelled_as_one(tmp_path):
    Image.new("RGB", (64, 64), "blue").save(tmp_path / "blue.png")
    domain = Domain.prepare(tmp_path, tmp_path / "cache", 64)
    domain.save_labels(0, np.full((64, 64, 3), (255, 0, 0), np.uint8))
    scene = np.zeros((128, 128, 6), np.uint8)
    scene[32:96, 32:96, [0, 3]] = 255  # a red subject
    Scenes(Folders(domain, domain), None, 0).add_companions(scene, np.random.default_rng(0))
    red, blue, labelled = (scene[..., plane] > 127 for plane in (0, 2, 3))
    assert 0 < red.sum() < 64 * 64 and blue.any() and np.array_equal(labelled, red | blue)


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
