from contextlib import ExitStack

import pytest

from tablehealth.warehouse.adapter import Adapter
from tests.faults.shop import Shop
from tests.faults.stepping import HURRIED


@pytest.fixture
def shop(warehouse, project, web, monkeypatch):
    for name, value in HURRIED.items():
        monkeypatch.setattr(Adapter, name, value)
    with ExitStack() as runs:
        yield Shop(warehouse, project, web, runs)
