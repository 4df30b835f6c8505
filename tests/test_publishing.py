"""A crash at every step of publishing, and runs that overlap, on stores with and without folder renames."""

import json
import os
import subprocess
import tempfile
import threading
from itertools import count

import pytest

import sparkml_axnn as sa
from sparkml_axnn.io import store, swapping
from sparkml_axnn.io.publishing import FolderKind, check_destination, publishing

KIND = FolderKind("a folder of tests", "marker", "part-.*")
STEPS = ("write", "rename", "move_file", "remove")


class KilledError(BaseException):
    pass


class ObjectsOnDisk(store._Local):
    renames_folders = False

    def write(self, content):
        """An object appears whole."""
        with tempfile.NamedTemporaryFile(delete=False) as file:
            file.write(content)
        os.makedirs(self.parent.path, exist_ok=True)
        os.replace(file.name, self.path)

    def move_file(self, target):
        target.write(self.read())
        self.remove()


@pytest.fixture(params=[store._Local, ObjectsOnDisk])
def destination(request, tmp_path):
    return request.param(str(tmp_path / "out"))


def files_of(run):
    return {name: json.dumps({"sparkml_axnn": run}).encode() for name in ("marker", f"part-{run}-0", f"part-{run}-1")}


def publish(destination, run, before_commit=lambda: None):
    with publishing(destination, KIND, overwrite=True) as staged:
        for name, content in files_of(run).items():
            (staged / name).write(content)
        before_commit()


def seen(folder):
    return {name: (folder / name).read() for name in folder.entries() or []}


def count_files(place):
    """An S3 server may list an emptied prefix for a while."""
    names = place.entries()
    return int(place.exists()) if names is None else sum(count_files(place / name) for name in names)


def check_crashes(destination, monkeypatch, *, has_old):
    """A killed process takes no further step, so every one after the fatal step fails too."""
    kind, versions = type(destination), [files_of("old") if has_old else {}, files_of("new")]
    monkeypatch.setattr(swapping, "PATIENCE", {True: 0, False: 0})
    for fatal in count():
        destination.remove()
        if has_old:
            publish(destination, "old")
        steps = count()
        with monkeypatch.context() as patch:
            for name in STEPS:

                def step(*arguments, real=getattr(kind, name), steps=steps, fatal=fatal):  # noqa: B008
                    if next(steps) >= fatal:
                        raise KilledError
                    return real(*arguments)

                patch.setattr(kind, name, step)
            try:
                publish(destination, "new")
                break
            except KilledError:
                pass
        found = {name: own for name, own in seen(destination).items() if name != "_in_transit"}  # Readers skip it.
        assert found in (*versions, {}) or ("marker" not in found and not destination.renames_folders)
        check_destination(destination, KIND, overwrite=True)
        assert seen(destination) in versions
        publish(destination, "next")
        assert seen(destination) == files_of("next")
        assert count_files(destination.parent) == len(files_of("next"))
    assert fatal > 8


@pytest.mark.parametrize("has_old", [True, False])
def test_a_crash_at_any_step_loses_nothing_and_the_next_run_cleans_up(destination, monkeypatch, has_old):
    check_crashes(destination, monkeypatch, has_old=has_old)


def test_a_later_run_takes_over_from_an_earlier_one(destination):
    with pytest.raises(sa.InputError, match="later run has taken over"):
        publish(destination, "early", lambda: publish(destination, "late"))
    assert (seen(destination), destination.parent.entries()) == (files_of("late"), ["out"])


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_racing_runs_never_mix(destination):
    def race(run, done):
        try:
            publish(destination, run)
            done.append(run)
        except sa.InputError:
            pass

    for lap in range(40):
        publish(destination, "old")
        done = []
        threads = [threading.Timer(number * lap / 20_000, race, (f"run{number}", done)) for number in range(3)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
        assert seen(destination) in [files_of(run) for run in done or ["old"]]


def test_a_full_disk_leaves_the_old_scores_and_model(cli, saved, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400k", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("A small file system cannot be mounted")
    try:
        (tmp_path / "changes.yaml").write_text("reasons: {top: 1}")
        commands = [
            ("score", saved / "model", "--data", saved / "loans.parquet", "--out", tmp_path / "scores", "--overwrite"),
            ("revise", saved / "model", tmp_path / "changes.yaml", "--out", tmp_path / "model", "--overwrite"),
        ]
        assert [cli(*command).status for command in commands] == [0, 0]
        space = os.statvfs(tmp_path)
        (tmp_path / "filler").write_bytes(bytes(space.f_bavail * space.f_frsize - 20_000))
        before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
        for command in commands:
            result = cli(*command)
            assert (result.status, "The disk is full" in result.err) == (2, True)
            assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
