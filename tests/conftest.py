import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public corpora and reference values."""
    folder = os.environ.get("ONLINE_TK_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs public data: set ONLINE_TK_DATA")
    return Path(folder).resolve()
