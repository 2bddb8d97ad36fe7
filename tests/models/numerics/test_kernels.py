from pathlib import Path

import models
from models.numerics.kernels import compute_source_digest


def test_source_digest_covers_subdirectories_of_the_models(tmp_path):
    compute_uncached, path = compute_source_digest.__wrapped__, tmp_path / "a" / "b" / "kernel.py"
    path.parent.mkdir(parents=True)
    path.write_text("x = 1")
    before = compute_uncached(tmp_path)
    path.write_text("x = 2")
    assert compute_uncached(tmp_path) != before
    assert compute_uncached() == compute_uncached(Path(models.__file__).parent)
