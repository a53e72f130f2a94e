import io
import os

import pytest
from loky.backend import context

from eosin_tf import threads


@pytest.fixture
def three_of_64_cores(monkeypatch):
    """A container as `docker run --cpus 2.5` makes it."""
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(os.path, "exists", lambda path: path == "/sys/fs/cgroup/cpu.max")
    monkeypatch.setattr(context, "open", lambda _: io.StringIO("250000 100000"), raising=False)


def test_a_cpu_quota_limits_our_threads_and_the_libraries(three_of_64_cores, monkeypatch):
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": "1"})
    threads.limit_library_threads()
    assert threads.usable_cores() == 3
    assert (os.environ["TF_NUM_INTRAOP_THREADS"], os.environ["OMP_NUM_THREADS"]) == ("3", "1")
