import pytest


@pytest.fixture
def small(tmp_path):
    """Settings under which painted numbers stay legible, and nothing outlives the test."""
    return {"resize": 32, "crop": 32, "clip_length": 4, "num_workers": 0, "cache_dir": tmp_path / "cache"}
