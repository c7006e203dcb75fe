import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder that holds `data` and `files`; tests on real data skip without it."""
    if "SKDEEP_DATA" not in os.environ:
        pytest.skip("SKDEEP_DATA is not set")
    return Path(os.environ["SKDEEP_DATA"])
