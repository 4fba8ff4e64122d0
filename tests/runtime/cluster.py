"""A real Dask cluster of worker processes, with every listener on loopback."""

from contextlib import contextmanager

from distributed import Client, LocalCluster


@contextmanager
def local_client(workers=2):
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.wait_for_workers(workers, timeout=120)
        yield client
