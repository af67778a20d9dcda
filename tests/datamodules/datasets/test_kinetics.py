import re
import shutil

import pytest

from datamodules import KineticsDataModule
from datamodules.catalog import NO_LABEL, SPLITS
from datamodules.errors import DatasetNotFoundError
from tests import layouts
from tests.datamodules.datasets.served import names_in, served, touch
from tests.painted import write_video


@pytest.fixture
def small(small):
    return small | {"keep_aspect": False, "views": (1, 1)}


def official_splits(names):
    return sorted(re.search(r"-(tr|va|te)_", name)[1] for name in names)


def labels_by_name(catalog):
    return {video.name: catalog.class_names[video.labels] for video in catalog.videos}


@pytest.mark.parametrize("layout", ["cvdf", "crawler", "torchvision", "mmaction2", "slowfast"])
def test_each_layout_gives_the_usual_classes_and_tests_on_the_official_val(tmp_path, small, layout):
    data = KineticsDataModule(layouts.kinetics(tmp_path / "data", 16, layout), **small)
    assert [name[:8] for name in data.class_names] == ["massagin", "skiing (", "skiing c"]
    for split, expected in {"train": ["tr"] * 8, "val": ["tr"], "test": ["va"] * 3}.items():
        clips = served(data, split)
        assert official_splits(clips) == expected
        for pairs in clips.values():
            label = pairs[0][1]
            assert pairs == [(100 * label + frame, label) for frame in (0, 4, 8, 12)]


def test_videos_alone_serve_for_pretraining(tmp_path, small):
    data = KineticsDataModule(layouts.kinetics(tmp_path / "data", 16, "unlabelled"), **small)
    clips = served(data, "train")
    assert (data.class_names, official_splits(clips)) == ([], ["tr"] * 8)
    assert {label for pairs in clips.values() for _, label in pairs} == {NO_LABEL}


def test_the_official_test_split_may_have_no_labels(tmp_path):
    catalog = KineticsDataModule(layouts.kinetics(tmp_path, 1, "mmaction2"), test_on="test").catalog
    assert official_splits(names_in(catalog, "test")) == ["te"] * 3
    assert {video.labels for video in catalog.videos if video.split == "test"} == {None}


def test_replacements_are_used_and_other_bad_files_are_counted(tmp_path, small):
    root = layouts.kinetics(tmp_path / "data", 16)
    mended, corrupt, gone = sorted((root / "k400" / "val").iterdir())
    write_video(root / "k400/replacement/replacement_for_corrupted_k400" / mended.name, 16, fps=30)
    mended.write_bytes(b"")
    corrupt.write_bytes(corrupt.read_bytes()[:200])
    gone.unlink()
    data = KineticsDataModule(root, **small)
    with pytest.warns(UserWarning, match="without 2 bad videos"):
        assert ["replacement" in name for name in served(data, "test")] == [True]


@pytest.mark.parametrize("with_csv", [True, False])
def test_links_from_class_folders_do_not_double_a_clip(tmp_path, with_csv):
    root = layouts.kinetics(tmp_path, 1) / "k400"
    for split, label, youtube_id in layouts.KINETICS_CLIPS:
        (file,) = (root / split).glob(f"{youtube_id}*")
        link = root / "videos" / split / layouts.KINETICS_CLASSES[label] / file.name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    if not with_csv:
        shutil.rmtree(root / "annotations")
    catalog = KineticsDataModule(root).catalog
    assert [len(names_in(catalog, split)) for split in SPLITS] == [8, 1, 3]
    assert all(f"_{video.labels}_" in video.path.name[:6] for video in catalog.videos)


def test_a_listed_path_never_takes_a_namesake_from_another_class(tmp_path):
    touch(tmp_path, "run fast/0.mp4", "walk/1.mp4", "walk/2.mp4")
    (tmp_path / "train.csv").write_text("run fast/0.mp4 1\nrun fast/1.mp4 1\nwalk/2.mp4,0\n")
    catalog = KineticsDataModule(tmp_path).catalog
    assert labels_by_name(catalog) == {"run fast/0.mp4": "run fast", "walk/2.mp4": "walk"}
    assert "run fast/1.mp4" in catalog.missing[0].message


def test_a_clip_that_is_tested_on_is_never_trained_on(tmp_path):
    touch(tmp_path, "data/a.mp4", "data/b.mp4", "lists/val.csv", "lists/train.csv")
    (tmp_path / "lists" / "train.csv").write_text("a.mp4 0\nb.mp4 1\n")
    (tmp_path / "lists" / "val.csv").write_text("b.mp4 1\n")
    with pytest.warns(UserWarning, match="also for testing"):
        catalog = KineticsDataModule(tmp_path / "data", tmp_path / "lists").catalog
    assert [names_in(catalog, split) for split in SPLITS] == [{"a.mp4"}, set(), {"b.mp4"}]


def test_lists_of_frame_folders_have_a_count_in_the_middle(tmp_path):
    touch(tmp_path, "rawframes_train/run/a/img_00001.jpg", "rawframes_train/walk/b/img_00001.jpg")
    (tmp_path / "kinetics400_train_list_rawframes.txt").write_text("run/a 300 0\nwalk/b 250 1\n")
    expected = {"rawframes_train/run/a": "run", "rawframes_train/walk/b": "walk"}
    assert labels_by_name(KineticsDataModule(tmp_path).catalog) == expected


def test_a_wrong_root_says_how_to_get_kinetics(tmp_path):
    with pytest.raises(DatasetNotFoundError, match="kinetics-dataset"):
        KineticsDataModule(tmp_path).setup()


def test_the_real_csv_and_torchvisions_folders_give_the_usual_label_map(real_data, tmp_path):
    usual = (real_data / "kinetics" / "label_map_k400.txt").read_text().splitlines()
    catalog = KineticsDataModule(real_data / "kinetics").catalog
    assert (catalog.class_names, len(catalog.videos), len(catalog.missing)) == (usual, 2, 19904)

    folders = [re.sub("['()]", "", name.replace(" ", "_")) for name in usual]
    catalog = KineticsDataModule(touch(tmp_path, *(f"val/{folder}/a.mp4" for folder in folders))).catalog
    assert all(folders[video.labels] == video.path.parent.name for video in catalog.videos)


@pytest.mark.parametrize(
    ("file", "split"), [("val_allquoted_head100.csv", "val"), ("test_unlabelled_head100.csv", "test")]
)
def test_other_real_spellings_of_the_csv(real_data, tmp_path, file, split):
    shutil.copy(real_data / "kinetics" / file, tmp_path / f"{split}.csv")
    touch(tmp_path, "0wR5jVB-WPk_000417_000427.mp4", "--6bJUbfpnQ.mp4")
    catalog = KineticsDataModule(tmp_path, test_on=split).catalog
    (video,) = (video for video in catalog.videos if video.split == "test")
    assert (video.labels, catalog.label_problems) == (0 if split == "val" else None, [])
