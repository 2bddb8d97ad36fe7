import os

import pytest

from experiment.storage.atomic_write import write_atomically


@pytest.mark.parametrize(("failure_count", "expected"), [(3, b"new"), (10**6, b"old")])
def test_write_atomically_retries_sharing_violation_until_timeout(
    tmp_path, monkeypatch, failure_count, expected
):
    failures, replace = iter(range(failure_count)), os.replace

    def replace_unless_held(source, destination):
        if next(failures, None) is not None:
            raise PermissionError(13, "Access is denied")
        replace(source, destination)

    (path := tmp_path / "P1.json").write_bytes(b"old")
    monkeypatch.setattr(os, "replace", replace_unless_held)
    if expected == b"new":
        write_atomically(path, b"new", timeout_s=60)
    else:
        with pytest.raises(PermissionError):
            write_atomically(path, b"new", timeout_s=0.1)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [expected]
