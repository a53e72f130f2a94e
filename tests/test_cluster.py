import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from builders import cells_in, picture
from distributed import Client, LocalCluster

import eosin_tf

pytestmark = pytest.mark.interpreter


def test_a_cohort_finishes_although_a_worker_is_killed(tmp_path):
    for seed in range(4):
        picture(tmp_path / f"in/{seed}.png", seed=seed)
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        processes = client.run(os.getpid)
        run = pool.submit(
            eosin_tf.predict,
            tmp_path / "in",
            out=tmp_path / "far",
            mpp=0.5,
            scheduler=cluster.scheduler_address,
        )
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            assert not run.done(), run.result()
            time.sleep(0.05)
        os.kill(processes[busy[0]], signal.SIGKILL)
        assert len(run.result(240)) == 4
    eosin_tf.predict(tmp_path / "in", out=tmp_path / "near", mpp=0.5)
    for name in "0123":
        np.testing.assert_allclose(
            cells_in(tmp_path / "far" / name), cells_in(tmp_path / "near" / name), atol=1e-3
        )
