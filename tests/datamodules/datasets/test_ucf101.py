from collections import Counter

import pytest

from datamodules import UCF101DataModule
from datamodules.catalog import SPLITS
from datamodules.errors import DatasetNotFoundError, InputError
from tests import layouts
from tests.datamodules.datasets.served import served


@pytest.fixture
def small(small):
    return small | {"keep_aspect": False}


@pytest.mark.parametrize(("layout", "fold"), [("avi", 1), ("rawframes", 2), ("jpegs_256", 3)])
def test_each_clip_has_its_official_class_and_split(tmp_path, small, layout, fold):
    data = UCF101DataModule(layouts.ucf101(tmp_path / "data", 12, layout), fold, **small)
    assert data.class_names == layouts.UCF_CLASSES != sorted(layouts.UCF_CLASSES)

    tested = layouts.UCF_TEST_GROUP[fold]
    for split, groups in {"train": {1, 8, 15} - {tested}, "val": {25}, "test": {tested}}.items():
        clips = served(data, split)
        assert Counter(int(name[-6:-4]) for name in clips) == dict.fromkeys(groups, 3)
        for name, pairs in clips.items():
            assert len(pairs) == 4 * (15 if split == "test" else 1)
            assert all(number // 100 == label and number % 2 == 0 for number, label in pairs)
            assert data.class_names[pairs[0][1]].lower() in name.lower()


def test_root_may_be_the_folder_of_videos_beside_the_lists(tmp_path):
    assert len(UCF101DataModule(layouts.ucf101(tmp_path, 1) / "UCF-101").catalog.videos) == 12


def test_faulty_lists_and_missing_clips_are_reported_together(tmp_path, small):
    root = layouts.ucf101(tmp_path / "data", 1)
    with (root / "ucfTrainTestlist" / "trainlist01.txt").open("a") as file:
        file.write("Hammering/v_Hammering_g09_c01.avi 0\nHammering/v_Hammering_g01_c01.avi 1\n")
        file.write("Hammering/v_Hammering_g10_c01.avi 1\nnonsense\n")
    with pytest.raises(InputError) as raised:
        UCF101DataModule(root, **small).setup()
    for expected in [
        "row 10: Hammering is 1",
        "g01_c01 is already listed",
        "no v_Hammering_g10_c01.avi",
        "row 13",
    ]:
        assert expected in str(raised.value)


def test_a_wrong_root_or_a_forgotten_download_is_explained(tmp_path):
    with pytest.raises(DatasetNotFoundError, match=r"\.avi.*crcv"):
        UCF101DataModule(tmp_path).setup()
    (tmp_path / "v_Hammering_g01_c01.avi").touch()
    with pytest.raises(DatasetNotFoundError, match=r"classInd\.txt"):
        UCF101DataModule(tmp_path).setup()


@pytest.mark.parametrize(("fold", "train", "test"), [(1, 9537, 3783), (2, 9586, 3734), (3, 9624, 3696)])
def test_the_real_lists_give_the_official_sizes_and_order(real_data, fold, train, test):
    catalog = UCF101DataModule(real_data / "ucf101", fold).catalog
    sizes = Counter(each.split for each in catalog.videos + catalog.missing)
    assert (sizes["train"] + sizes["val"], sizes["test"], catalog.label_problems) == (train, test, [])
    assert catalog.class_names[34:37] == ["Hammering", "HammerThrow", "HandstandPushups"]
    assert len(catalog.videos) == 60
    assert {video.split for video in catalog.videos} == set(SPLITS)
    assert all(video.path.parent.name == catalog.class_names[video.labels] for video in catalog.videos)
