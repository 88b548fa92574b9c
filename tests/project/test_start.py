"""What a new process compiles, and what it reuses."""

import json
import os
import subprocess
import sys

WATCHED = """
import json, sys
from numba.core import event
{before}
with event.install_recorder("numba:compile") as recorder:
    import online_tk as tk
    {work}
compiled = {{e.data["dispatcher"].py_func.__module__ for _, e in recorder.buffer}}
ours = sorted(name for name in compiled if name.startswith("online_tk"))
print(json.dumps([ours, sorted(sys.modules)]))
"""


def compiled_by(work, before="", **environment):
    script = WATCHED.format(work=work, before=before)
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_importing_compiles_nothing_and_loads_nothing_heavy(tmp_path):
    compiled, modules = compiled_by("pass", NUMBA_CACHE_DIR=str(tmp_path))
    assert compiled == []
    heavy = {"pandas", "spacy", "sklearn", "dask", "matplotlib", "river.metrics", "redis", "nltk"}
    assert heavy.isdisjoint(modules) and "scipy.special" not in modules


def test_only_the_kernel_in_use_is_compiled_and_only_once(tmp_path):
    work = "tk.SupportSet(tk.kernels.SST()).score('(A b)')"
    first, _ = compiled_by(work, NUMBA_CACHE_DIR=str(tmp_path))
    assert "online_tk.dag.subset" in first
    assert "online_tk.dag.partial" not in first
    assert all(module.startswith("online_tk.dag.") for module in first)
    assert compiled_by(work, NUMBA_CACHE_DIR=str(tmp_path))[0] == []


def test_it_works_where_no_cache_can_be_written():
    read_only = (
        "from numba.core.caching import _CacheLocator\n"
        "def refuse(self): raise PermissionError\n"
        "_CacheLocator.ensure_cache_path = refuse"
    )
    work = "assert tk.kernels.Linear()({'a': 2.0}, {'a': 3.0}) == 6"
    assert compiled_by(work, before=read_only)[0] != []
