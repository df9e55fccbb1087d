import errno
import json
import os

import pytest

from calibrate._reporting.results import Writer
from calibrate._support import growing


@pytest.fixture
def writer(tmp_path):
    return Writer(tmp_path / "out.json")


def stored(writer):
    return json.loads(writer.path.read_text())


def refuse(*arguments):
    raise OSError(errno.EPERM, "refused")


@pytest.mark.parametrize("hard_links", [True, False])
def test_the_file_is_whole_after_every_check(writer, tmp_path, monkeypatch, hard_links):
    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    for count in range(1, 6):
        writer.add([{"id": count}])
        assert [check["id"] for check in stored(writer)["checks"]] == [*range(1, count + 1)]
        assert stored(writer)["exit_status"] is None
    writer.finish({"test": "failed"}, 75)
    assert (stored(writer)["tests"], stored(writer)["exit_status"]) == ({"test": "failed"}, 75)
    assert os.listdir(tmp_path) == ["out.json"]


def spy_on_writes(monkeypatch, write):
    class File:
        def __init__(self, *arguments):
            self.real = open(*arguments)  # noqa: SIM115
            self.truncate = self.real.truncate

        def writelines(self, parts):
            write(self.real, b"".join(parts))

        def __enter__(self):
            return self

        def __exit__(self, *error):
            self.real.close()

    monkeypatch.setattr(growing, "open", File, raising=False)


def test_a_write_that_is_cut_short_spoils_nothing_and_is_made_up_for(writer, monkeypatch):
    def half(file, data):
        file.write(data[: len(data) // 2])
        refuse()

    for number in range(3):
        writer.add([{"id": number}])
    spy_on_writes(monkeypatch, half)
    with pytest.raises(OSError, match="refused"):
        writer.add([{"id": 3}])
    assert len(stored(writer)["checks"]) == 3
    monkeypatch.undo()
    writer.finish({}, 0)
    assert [check["id"] for check in stored(writer)["checks"]] == [0, 1, 2, 3]


def test_the_bytes_written_grow_as_the_file_does(writer, monkeypatch):
    written = []
    spy_on_writes(monkeypatch, lambda file, data: written.append(file.write(data)))
    for _ in range(200):
        writer.add([{"summary": "x" * 1000}])
    assert sum(written) < 2.1 * writer.path.stat().st_size
