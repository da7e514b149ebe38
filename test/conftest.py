import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("OOD_MONITOR_DATA")
    if not folder:
        pytest.skip("needs real sensor data: set OOD_MONITOR_DATA to its folder")
    return Path(folder)
