import errno
import fcntl
import os

import pytest

from crosslens.core import InputError
from crosslens.core.disk import guard_writes, hold_lock, refuse_overwrite, write_whole


def test_only_an_absent_empty_or_marked_file_may_be_replaced(tmp_path):
    path = tmp_path / "page.html"
    refuse_overwrite(path, "--page", b"ours")
    for content in ("", "<p>ours</p>"):
        path.write_text(content)
        refuse_overwrite(path, "--page", b"ours")
    path.write_text("theirs")
    os.mkfifo(pipe := tmp_path / "pipe")
    for foreign, mark in ((path, b"ours"), (path, b""), (pipe, b"ours")):
        with pytest.raises(InputError, match=f"{foreign.name} is another file.*--page"):
            refuse_overwrite(foreign, "--page", mark)


def test_guarded_files_replace_our_own_and_arrive_together_or_not_at_all(tmp_path):
    def export(text):
        with guard_writes("--to"):
            for name in "ab":
                write_whole(tmp_path / name, text + name)

    (tmp_path / "a").write_text("first a")  # nothing is lost where the content is the same
    export("first ")
    export("second ")
    (tmp_path / "b").write_text("second b, edited")
    with pytest.raises(InputError, match="b is another file"):
        export("third ")
    assert {path.read_text() for path in tmp_path.iterdir()} == {"second a", "second b, edited"}


def test_a_disk_without_locks_is_named_with_a_remedy(tmp_path, monkeypatch):
    def flock(*arguments):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", flock)
    with (
        pytest.raises(InputError, match=f"{tmp_path}.* cannot be locked.*local disk"),
        hold_lock(tmp_path / "lock"),
    ):
        pass
