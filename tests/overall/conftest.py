import pytest


@pytest.fixture
def trees_on_any_job(monkeypatch):
    """Small jobs would otherwise go to the model's own `predict`."""
    monkeypatch.setattr("xaikit.overall.alterations.trees_pay", lambda *job: True)
