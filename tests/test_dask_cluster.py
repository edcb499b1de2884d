"""Dask on worker processes, over loopback."""

import os
import signal

import numpy as np
import pytest

import pyacl

from support.accuracy import assert_identical

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

pytestmark = pytest.mark.uninstrumented

X = np.random.default_rng(0).integers(0, 2**16, (40, 200, 210), np.uint16)
CHUNKS = (17, 90, 100)


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def pipeline(x):
    smooth = pyacl.pool3d(x, 3, stride=1, padding=1, mode="avg", border="wrap")
    small = pyacl.scale(smooth, (13, 70, 50), method="cubic", antialias=True)
    return [
        pyacl.quantize(
            pyacl.dequantize(pyacl.pad(small, (1, 2, 3)), pyacl.Quant(0.5)), pyacl.Quant(200), "uint8"
        ),
        pyacl.pool3d(x, output_size=1, mode="avg"),
        *pyacl.pool3d(smooth, 4, return_indices=True),
    ]


def assert_gives_the_in_memory_results(client, x):
    for got, want in zip(client.compute(pipeline(x), sync=True), pipeline(X), strict=True):
        assert_identical(got, want)


def test_workers_give_the_in_memory_results(client):
    assert_gives_the_in_memory_results(client, da.from_array(X, CHUNKS))


def test_a_worker_killed_midway(client, tmp_path):
    marker = tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id == (1, 1, 1) and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    assert_gives_the_in_memory_results(client, da.from_array(X, CHUNKS).map_blocks(die_once, dtype=X.dtype))
    assert marker.exists()
