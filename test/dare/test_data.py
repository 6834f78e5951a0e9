"""Reading labelled data in each layout, grouping it into runs, and splitting it."""

import contextlib
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SHAPES, draw_pair, save_pair, write_class_folders, write_stereo_bag

from dare_ros.stereo.sources import BagOptions
from dare_ros.training.data.dataset import Dataset, open_dataset
from dare_ros.training.data.intervals import parse_time, read_intervals
from dare_ros.training.data.samples import Sample
from dare_ros.training.data.splits import hold_back, make_split
from onboard_common.errors import InputError
from onboard_common.images.recording import save_picture


def load(*sources, tables=()):
    with open_dataset(sources, tables, BagOptions()) as data:
        return data


def label_counts(data):
    return Counter(sample.label for sample in data.samples)


def test_the_caddy_release_is_read_zipped_or_unpacked_together_with_pose_folders(
    caddy_tree, tmp_path
):
    poses = write_class_folders(tmp_path / "poses", 1, 2, labels=["Free swim"])
    unpacked = load(caddy_tree, poses)
    assert label_counts(unpacked) == dict.fromkeys(SHAPES, 12) | {"free_swim": 2}
    assert unpacked.samples[-3].hands == (((1, 2, 4, 6), (5, 6, 12, 14)), ())
    shutil.make_archive(tmp_path / "release", "zip", caddy_tree)
    assert load(tmp_path / "release.zip", poses).fingerprint == unpacked.fingerprint


def test_class_folders_are_read_from_a_zip_of_their_parent(shapes, tmp_path):
    shutil.make_archive(tmp_path / "signs", "zip", shapes.parent, shapes.name)
    assert load(tmp_path / "signs.zip").fingerprint == load(shapes).fingerprint


def test_missing_and_damaged_images_are_named(caddy_tree, tmp_path, capsys):
    root = shutil.copytree(caddy_tree, tmp_path / "copy")
    gone, cut, *others = sorted(root.rglob("*_right.jpg"))
    gone.unlink()
    cut.write_bytes(cut.read_bytes()[:700])
    assert len(load(root).samples) == 46
    stderr = capsys.readouterr().err
    assert f"{gone}: missing" in stderr
    assert f"{cut}: damaged" in stderr
    for path in others:
        path.unlink()
    with pytest.raises(InputError, match="too many images"):
        load(root)


@pytest.mark.parametrize(("kind", "key"), [(None, "run"), ("scenario", "scenario")])
def test_folds_test_each_sample_once_and_keep_groups_whole(caddy_tree, kind, key):
    data = load(caddy_tree)
    folds = make_split(data, kind, 2, 0).folds
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(48))
    for fold in folds:
        training, test = ({getattr(sample, key) for sample in data.at(rows)} for rows in fold)
        assert not training & test


def test_held_back_runs_are_whole_and_never_the_test_folder(shapes):
    data = load(shapes)
    training, held = hold_back(data, data.trainable)
    assert (len(training), len(held)) == (200, 40)
    assert not {sample.run for sample in data.at(training)} & {
        sample.run for sample in data.at(held)
    }
    assert not any(sample.is_test for sample in data.at([*training, *held]))


def test_every_tenth_frame_of_one_video_is_too_thin_to_split(tmp_path):
    for label in ("boat", "start_comm"):
        picture, _ = draw_pair(label, np.random.default_rng(0))
        for frame in range(8):
            save_picture(tmp_path / label / f"frame{10 * frame}.png", picture // 2 + frame)
    data = load(tmp_path)
    assert data.views == 1
    with pytest.raises(InputError, match="too thin to split honestly"):
        make_split(data, None, 2, 0)
    assert "leak" in make_split(data, "plain", 2, 0).name


def test_the_real_sample_is_too_thin_to_split(data):
    with pytest.raises(InputError, match="too thin to split honestly"):
        make_split(load(data / "caddy/sample"), None, 5, 0)


def test_a_picture_outside_the_class_folders_is_named(tmp_path):
    write_class_folders(tmp_path, 1, 1)
    save_pair(tmp_path / "stray", draw_pair("boat", np.random.default_rng(0)))
    with pytest.raises(InputError, match=r"stray_left\.jpg is in no class folder"):
        load(tmp_path)


@pytest.fixture
def bag(tmp_path):
    random = np.random.default_rng(0)
    return write_stereo_bag(tmp_path / "bag", [draw_pair("boat", random) for _ in range(30)])


@pytest.mark.parametrize(
    "text",
    [
        "start,end,label\n0,0.5,Wave\n1,2.5,boat\n",
        "\ufeffDive 3;;\r\n;;\r\nStart (s);End (s);Label\r\n0;0,5;Wave\r\n1;2,5;BOAT \r\n;;\r\n",
        'label, start time, end time, notes\nboat, 0:01, 0:00:02.5, "late, sorry"\n\nWave, 0s, .5',
        "start\tend\tlabel\n1700000000\t1700000000.5\tWave\n1700000001\t1700000002.5\tboat\n",
    ],
    ids=["clean", "spreadsheet", "typed", "clock times"],
)
def test_intervals_are_read_in_the_forms_that_people_save_them_in(bag, tmp_path, text):
    (tmp_path / "labels.csv").write_text(text, "utf-8", newline="")
    assert label_counts(load(bag, tables=[tmp_path / "labels.csv"])) == {"Wave": 5, "boat": 15}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0,2,up\n1,3,down", "lines 2 and 3 overlap"),
        ("2,1,up", "line 2: it ends at 1"),
        ("0,5,1,5,up", "line 2: more cells"),
        ('0,"1,500",up', "line 2: the comma in 1,500"),
        ("0,1,", "line 2: the label"),
        ("0,1,up\n01:05:00,01:06:00,down", "line 3: no frame"),
        ("0,1,up\n#REF!,2,down", "line 3: .#REF!. is not a time"),
    ],
)
def test_bad_intervals_name_their_line(bag, tmp_path, rows, cause):
    (tmp_path / "labels.csv").write_text(f"start,end,label\n{rows}\n")
    with pytest.raises(InputError, match=cause):
        load(bag, tables=[tmp_path / "labels.csv"])


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 5999))
def test_times_are_parsed_with_colons_or_a_decimal_comma(hours, minutes, hundredths):
    seconds = 3600 * hours + 60 * minutes + hundredths / 100
    for text in (
        f"{hours}:{minutes:02}:{hundredths / 100:05.2f}",
        f"{seconds:.2f}".replace(".", ","),
    ):
        assert parse_time(text) == pytest.approx(seconds)


@given(st.text('0123,,,;:."\n\r\0 a', max_size=30))
def test_any_table_gives_ordered_intervals_or_an_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "intervals.csv"
    path.write_text(f"start,end,label\n{text}")
    with contextlib.suppress(InputError):
        assert all(each.start < each.end and each.label for each in read_intervals(path))


def test_a_frame_that_is_also_in_the_test_folder_does_not_train(tmp_path, capsys):
    write_class_folders(tmp_path / "train", 2, 2)
    write_class_folders(tmp_path / "test", 1, 1, labels=SHAPES[:1])
    data = load(tmp_path)
    assert (len(data.trainable), len(data.test)) == (15, 1)
    assert "1 images are in both" in capsys.readouterr().err


def test_splits_go_by_any_usual_name_and_never_become_classes(tmp_path):
    write_class_folders(tmp_path / "Training", 1, 2)
    write_class_folders(tmp_path / "testing", 1, 1, seed=1)
    data = load(tmp_path)
    assert (sorted(data.labels), len(data.trainable), len(data.test)) == (sorted(SHAPES), 8, 4)
    write_class_folders(tmp_path / "spare", 1, 1, seed=2)
    with pytest.raises(InputError, match="spare lies beside Training"):
        load(tmp_path)


def test_the_fingerprint_changes_with_the_pictures(tmp_path):
    first, second = (write_class_folders(tmp_path / str(seed), 1, 1, seed) for seed in (0, 1))
    assert load(first).fingerprint != load(second).fingerprint


def test_consecutive_or_similar_frames_form_a_run_and_long_runs_of_none_are_cut(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (4, 24, 24, 3), np.uint8)
    noise[1, :19] = noise[0, :19]  # alike, but less so than two frames must be without numbers
    for number, picture in ((1, 0), (2, 1), (20, 2), (30, 2), (31, 3)):
        save_picture(tmp_path / "boat" / f"{number}.png", noise[picture])
    for number in range(101):
        save_picture(tmp_path / "none" / f"{number}.png", noise[0])
    assert [each.run for each in load(tmp_path).samples] == [0, 0, 1, 1, 2, *[3] * 100, 4]


def test_a_run_that_is_most_of_its_class_is_not_held_back():
    runs = {"boat": [0] * 30 + [1] * 30 + [2] * 30, "up": [3, 4] + [5] * 40}
    samples = [Sample(name, None, None, "", run=run) for name in runs for run in runs[name]]
    data = Dataset(samples, 64, "")
    assert hold_back(data, data.trainable)[1].tolist() == list(range(60, 90))
