import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current project, with another named `blog` beside it."""
    for name in ("shop/.git", "shop/src", "blog"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop" / "src")
    return tmp_path / "shop"
