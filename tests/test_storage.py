import os
import pickle

import numpy as np
import pytest
from cases import ROOT, RULES

import fastbspline as fb

LINE = fb.BSpline([0, 0, 1, 3, 3], [1, 5, 2], 1, "constant")


def rewritten(path, **changes):
    with np.load(path) as file:
        entries = dict(file) | changes
    np.savez(path, **{name: value for name, value in entries.items() if value is not None})
    return path


@pytest.fixture
def saved(tmp_path):
    fb.save(tmp_path / "line.npz", LINE)
    return tmp_path / "line.npz"


@pytest.mark.parametrize("rule", RULES)
def test_a_spline_comes_back_exactly(rule, rng, tmp_path):
    t, c = np.sort(rng.random(12)), rng.random((2, 8, 3)) * (1 + 1j)
    for spline in (
        fb.BSpline(t, c, 3, rule, axis=1),
        fb.NdBSpline([t[:3], t], c, [0, 3], extrapolate=["nan", rule]),
        fb.NdBSpline([t], c[0].real, 3, extrapolate=rule),
    ):
        fb.save(str(tmp_path / "any name"), spline)
        loaded = fb.load(tmp_path / "any name")
        assert repr(loaded) == repr(spline)
        np.testing.assert_equal(loaded.tck, spline.tck)
        assert getattr(loaded, "axis", None) == getattr(spline, "axis", None)
    assert [path.name for path in tmp_path.iterdir()] == ["any name"]


def test_files_of_format_1_open():
    s = fb.load(ROOT / "tests" / "fixtures" / "bspline_format_1.npz")
    assert s([0.5, 2, 9]).tolist() == [[3, 3.5, 2], [1j, 1j, 0]]
    f = fb.load(ROOT / "tests" / "fixtures" / "ndbspline_format_1.npz")
    assert (f.k, f.extrapolate, f([1.5, 2.5])) == ((1, 1), ("periodic", "raise"), 1.25)


def test_every_truncation_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 7):
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated or damaged"):
            fb.load(saved)


def test_a_changed_byte_never_gives_another_spline(saved):
    whole, refused = saved.read_bytes(), 0
    for at in range(len(whole)):
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            loaded = fb.load(saved)
        except ValueError:
            refused += 1
        else:
            np.testing.assert_equal((loaded.tck, loaded.extrapolate), (LINE.tck, "constant"))
    assert refused > len(whole) / 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fastbspline_format": 2}, "format version 2.*Upgrade"),
        ({"fastbspline_format": None}, "not written by fastbspline.save"),
        ({"fastbspline_format": "one"}, "is damaged"),
        ({"kind": "Bezier"}, "'Bezier' is missing or unknown"),
        ({"c": None}, "should have 5 arrays"),
        ({"c": [1.0, 2.0]}, "need 3 coefficients"),
        ({"c": np.array([1, 2, print], object)}, "Object arrays"),
        ({"t_0": [3, 2, 1, 0, 0]}, "must not decrease"),
    ],
)
def test_foreign_and_newer_files(saved, changes, message):
    with pytest.raises(ValueError, match=message):
        fb.load(rewritten(saved, **changes))


def test_a_pickle_is_not_opened(saved):
    saved.write_bytes(pickle.dumps(LINE))
    with pytest.raises(ValueError, match="not written by fastbspline"):
        fb.load(saved)


def test_a_failed_save_keeps_the_old_file(saved, monkeypatch):
    def full_disk(_descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        fb.save(saved, 2 * LINE)
    with pytest.raises(TypeError, match="obj is a list"):
        fb.save(saved, [LINE])
    with pytest.raises(FileNotFoundError, match="no folder"):
        fb.save(saved.parent / "absent" / "line.npz", LINE)
    assert list(saved.parent.iterdir()) == [saved]
    assert fb.load(saved)(1.0) == 5


def test_saving_over_a_file_keeps_its_links_and_permissions(saved):
    link = saved.with_name("link")
    link.symlink_to(saved)
    saved.chmod(0o600)
    fb.save(link, 2 * LINE)
    assert (fb.load(saved)(1.0), saved.stat().st_mode & 0o777) == (10, 0o600)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes here")
def test_only_a_file_is_replaced(saved):
    pipe = saved.with_name("pipe")
    os.mkfifo(pipe)
    for path in (pipe, saved.parent):
        with pytest.raises(ValueError, match="folder, device or pipe"):
            fb.save(path, fb.load(saved))
    assert pipe.is_fifo()
