import logging

import numpy as np
import pytest
import torch
from PIL import Image

from mixergan.errors import TrainingError
from mixergan.training.data.augment import piebald
from mixergan.training.data.batches import any_picture, crop
from mixergan.training.data.curation import likeness, nearest
from mixergan.training.data.domain import Domain, find_domains
from mixergan.training.data.herds import Herds
from tests.support import horse


def test_a_piebald_coat_has_two_tones_and_leaves_the_scenery():
    crop = np.zeros((128, 128, 6), np.uint8)
    crop[..., :3], crop[24:104, 24:104, 3] = (130, 80, 40), 255
    patched = crop.copy()
    piebald(patched, np.random.default_rng(0))
    changed = np.abs(patched.astype(int) - crop).max(2) > 10
    assert 0.2 < changed[28:100, 28:100].mean() < 0.95 and not changed[:20].any()


def test_a_folder_as_people_have_it(tmp_path, caplog):
    folder = tmp_path / "my photos"
    (folder / "été" / "deep").mkdir(parents=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    horse((60, 40)).save(folder / "turned.jpg", exif=exif)
    horse((2000, 500)).save(folder / "été" / "wide.webp")
    horse((1, 1)).convert("LA").save(folder / "été" / "deep" / "no suffix", "PNG")
    (folder / "copy.jpg").write_bytes((folder / "turned.jpg").read_bytes())
    (folder / "cut.jpg").write_bytes((folder / "turned.jpg").read_bytes()[:-200])
    (folder / "été").rename(tmp_path / "elsewhere")
    (folder / "link").symlink_to(tmp_path / "elsewhere")
    (folder / "link" / "loop").symlink_to(folder)
    (folder / "Thumbs.db").write_bytes(b"junk")

    with caplog.at_level(logging.INFO, "mixergan"):
        domain = Domain.prepare(folder, tmp_path / "cache", 80)
    assert "4 pictures, 2 other files skipped" in caplog.text
    assert sorted(picture.shape for picture in domain) == [(1, 1, 3), (40, 160, 3), (60, 40, 3)]
    random = np.random.default_rng(0)
    crops = [crop(any_picture(domain, random), (48, 80), random) for _ in range(30)]
    assert {picture.shape for picture in crops} == {(48, 80, 3)}


def test_an_empty_domain_is_an_error(tmp_path):
    (tmp_path / "notes.txt").write_text("no pictures")
    with pytest.raises(TrainingError, match="no readable pictures"):
        Domain.prepare(tmp_path, tmp_path / "cache", 64)
    with pytest.raises(TrainingError, match="trainA and trainB"):
        find_domains([tmp_path], "train")


def test_a_twentieth_of_the_pictures_is_held_out():
    assert Domain("A", list(range(300))).training_part().entries == list(range(15, 300))


def test_a_target_is_matched_by_what_it_shows_apart_from_its_domain():
    framings, stripes = torch.eye(4)[:2].repeat_interleave(3, 0), 5 * torch.eye(4)[3]
    assert sorted(nearest(framings + stripes, framings[[0, 3]])[3:].tolist()) == [3, 4, 5]


def test_the_most_telling_targets_score_highest():
    snow = torch.tensor([[0.0, 0], [1, 1], [9, 0], [0, 1], [0, 0], [1, 1]])
    assert likeness(snow[:3], snow[3:]).argmax() == 2


def test_pasted_subjects_have_seams_only_where_they_overlap(data, tmp_path):
    domain = Domain.prepare(data / "trainA", tmp_path, 1024)
    for index, picture in enumerate(domain):
        labels = np.zeros_like(picture)
        labels[30:90, 30:80, 0] = 255
        domain.save_labels(index, labels)
    herds, random = Herds(domain), np.random.default_rng(0)
    scenes = np.stack([herds.draw((96, 128), random) for _ in range(30)])
    subject, seam = scenes[..., 3] > 0, scenes[..., 4] > 0
    assert 8 < seam.any((1, 2)).sum() < 25
    assert subject[seam].mean() > 0.9 and seam.sum() < 0.2 * subject.sum()
