import os
import signal
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public corpora and reference values."""
    folder = os.environ.get("ONLINE_TK_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs public data: set ONLINE_TK_DATA")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def encoder():
    """A small public sentence encoder, which is downloaded once."""
    import online_tk as tk

    try:
        return tk.kernels.SentenceEncoder("Xenova/all-MiniLM-L6-v2")
    except (tk.InputError, ImportError) as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def spacy_model():
    pytest.importorskip("spacy")
    return os.environ.get("ONLINE_TK_SPACY_MODEL") or pytest.skip("set ONLINE_TK_SPACY_MODEL")


def pytest_configure():
    """A shell's background job ignores Ctrl-C, as would the commands whose Ctrl-C is tested."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_make_parametrize_id(val):
    """Parallel workers must agree on the tests' names, and gzipped bytes hold the time."""
    return "bytes" if isinstance(val, bytes) else None


def pytest_sessionfinish(session):
    """CI provides all that the tests need, so there a skip is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("ONLINE_TK_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nONLINE_TK_NO_SKIPS is set, and some tests were skipped.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
