import pytest
from dask.distributed import Client, LocalCluster
from small_models import blobs, classifier, rbm


@pytest.fixture(scope="session")
def cluster():
    for make in (rbm, classifier):  # compile once, and not in each worker
        make().fit(*blobs())
    options = {"host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # any free port
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client
