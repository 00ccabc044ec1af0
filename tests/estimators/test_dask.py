"""On a real cluster of processes."""

import gc
import os
import signal
import time
from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from madgp import M5GPClassifier, MadgpError, evaluate
from madgp.backends import open_backend
from madgp.backends.base import Backend
from madgp.backends.dask import DaskBackend
from madgp.data.dask_rows import DaskRows, current_client
from madgp.data.rows import BLOCK_ROWS
from madgp.data.training import read_data
from madgp.formulas.primitives import find_primitives
from madgp.search.terms.search import TermsSearch

ROWS = 2 * BLOCK_ROWS + 1003
SHARDED = {"search_rows": "all", "generations": 3, "population_size": 8}
pytestmark = pytest.mark.filterwarnings("ignore:set aside", "ignore:Sending large graph")


@pytest.fixture(scope="module")
def big():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (ROWS, 3))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + rng.normal(0, 0.05, ROWS)
    X[[5, 6, BLOCK_ROWS + 9], 0] = 1e6  # without these rows, a shard's groups no longer start at 0
    return X, y


def test_without_a_cluster_the_message_says_what_to_start(quick, table):
    with pytest.raises(MadgpError, match="create a `distributed.Client`"):
        quick(backend="dask").fit(*table)


def test_dask_arrays_need_no_cluster(quick, big):
    X, y = big
    lazy = quick().fit(da.from_array(X, chunks=(50_000, 2)), y)
    assert lazy.export("python") == quick().fit(X, y).export("python")


def _other_table():
    return dd.from_pandas(pd.DataFrame({"key": range(70), "z": range(70)}), npartitions=5)


FRAMES = {
    "as read": lambda frame: frame,
    "with empty partitions": lambda frame: frame[frame.a > 650],
    "shuffled": lambda frame: frame.shuffle("key"),
    "merged": lambda frame: frame.merge(_other_table(), on="key", broadcast=False),
    "sorted": lambda frame: frame.sort_values("key"),
    "indexed": lambda frame: frame.set_index("key"),
    "repartitioned": lambda frame: frame.repartition(npartitions=5).dropna(),
}


def check_rows_keep_their_targets(change, folder):
    a = np.arange(1200.0)
    table = pd.DataFrame(dict.fromkeys("abcdefgh", a)).assign(y=2 * a, key=a.astype(int) % 70)
    dd.from_pandas(table, npartitions=12).to_parquet(folder)
    frame = FRAMES[change](dd.read_parquet(folder))
    rows = read_data(frame[list("abcdefg")], frame["y"], None, "", False).rows()
    first, again = (rows.take(np.arange(len(rows))) for _ in range(2))
    assert sorted(first.X[:, 0]) == sorted(frame["a"].compute(scheduler=current_client()))
    assert (2 * first.X == first.Y).all() and (first.X == again.X).all()


@pytest.mark.parametrize("change", FRAMES)
def test_a_frames_rows_keep_their_targets_without_a_cluster(change, tmp_path):
    assert current_client() is None
    check_rows_keep_their_targets(change, tmp_path)


def test_an_array_of_unknown_length_is_read_and_left_as_it_was(table):
    X = da.from_array(table[0].to_numpy(), chunks=(10, 2))
    X = X[X[:, 0] > 1.05]
    assert len(read_data(X, X[:, 0], None, "", False).X) == (table[0].a > 1.05).sum()
    assert np.isnan(X.shape[0])


def test_a_whole_chunk_may_have_no_weight(quick, table):
    X, y = (part.to_numpy() for part in table)
    weights = np.where(np.arange(len(y)) < 20, 0, np.linspace(1, 2, len(y)))
    lazy = (da.from_array(part, chunks=10) for part in (X, y, weights))
    assert quick().fit(*lazy).export("python") == quick().fit(X, y, weights).export("python")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame["a"], "X has 1 dimensions"),
        (lambda frame: frame, "categories of 'b': call categorize"),
        (lambda frame: frame.astype({"b": "category"}), "categories of 'b': call categorize"),
        (lambda frame: frame[["a"]].to_dask_array().T, "unknown count of columns"),
    ],
)
def test_columns_that_dask_cannot_describe_get_a_message(quick, change, message):
    frame = dd.from_pandas(pd.DataFrame({"a": range(8), "b": list("xyxyxyxy")}), npartitions=2)
    with pytest.raises(MadgpError, match=message):
        quick().fit(change(frame), frame["a"])


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    folder = str(tmp_path_factory.mktemp("dask"))
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=1, local_directory=folder, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def same_run(one, other):
    return one.history_.equals(other.history_) and one.export("python") == other.export("python")


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_any_count_of_workers_gives_the_cpu_model(quick, big, client, workers, monkeypatch):
    client.cluster.scale(workers)
    client.wait_for_workers(workers)
    seen, ask, take = Counter(), DaskBackend._ask, DaskRows.take

    def asking(backend, *question):
        seen["shards"] = len(backend._shards)
        return ask(backend, *question)

    def taking(rows, indices):
        seen["taken"] += len(indices)
        return take(rows, indices)

    monkeypatch.setattr("madgp.backends.dask._JOINED_AT_ONCE", 2)
    monkeypatch.setattr(DaskBackend, "_ask", asking)
    monkeypatch.setattr(DaskRows, "take", taking)
    X, y = big
    lazy = da.from_array(X, chunks=(40_000, 3)), da.from_array(y, chunks=25_000)
    model = quick(backend="dask", **SHARDED).fit(*lazy)
    assert model.n_outliers_ == 3
    assert same_run(model, quick(backend="cpu", **SHARDED).fit(X, y))
    assert seen["shards"] == 3 and seen["taken"] < ROWS / 4


def test_frames_with_labels_and_weights_give_the_cpu_classifier(quick, big, client):
    X, y = big
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    table = table.assign(kind=np.where(y > 4, "high", "low"), weight=np.arange(ROWS) % 4)
    frame, columns = dd.from_pandas(table, npartitions=3), ["a", "b", "c"]
    lazy, local = (
        quick(M5GPClassifier, class_weight="balanced").fit(t[columns], t["kind"], t["weight"])
        for t in (frame, table)
    )
    assert same_run(lazy, local)
    predicted = lazy.predict(frame[columns[::-1]])
    assert isinstance(predicted, da.Array)
    assert (predicted.compute() == local.predict(table)).all()


@pytest.mark.parametrize("change", ["as read", "merged", "sorted"])
def test_a_frames_rows_keep_their_targets_on_a_cluster(change, client, tmp_path):
    with dask.config.set(scheduler="threads"):  # which cannot read what the workers hold
        check_rows_keep_their_targets(change, tmp_path)


def test_a_cluster_is_found_by_its_address(big, client, monkeypatch):
    monkeypatch.setattr("madgp.backends.dask.current_client", lambda: None)
    with dask.config.set({"scheduler-address": client.scheduler.address}):
        found = evaluate("x0*x1", big[0], backend="dask")
    assert (found == evaluate("x0*x1", big[0])).all() and current_client() is client
    nowhere = dask.config.set({"scheduler-address": "nonsense://"})
    with nowhere, pytest.raises(MadgpError, match="no Dask scheduler answers at nonsense"):
        open_backend("dask", find_primitives("mad10"))


def test_a_fit_leaves_nothing_on_the_workers(quick, big, client):
    def results_held(dask_worker):
        return len(dask_worker.data)

    def tables_held():
        return sum(Backend in type(each).__mro__ for each in gc.get_objects())

    model = quick(**SHARDED).fit(da.from_array(big[0], chunks=40_000), big[1])
    deadline = time.monotonic() + 30
    # Ask the workers: the scheduler may remember another test's task that none of them holds.
    while any(client.run(results_held).values()) and time.monotonic() < deadline:
        gc.collect()
    assert model.n_generations_ == 3 and not any(client.run(results_held).values())
    assert not any(client.run(tables_held).values())


def test_tasks_that_fill_every_worker_can_each_fit(quick, big, client):
    X, y = big
    model, count = quick(backend="dask", **SHARDED), sum(client.nthreads().values())
    fits = [client.submit(model.fit, X, y, pure=False) for _ in range(count)]
    expected = quick(backend="cpu", **SHARDED).fit(X, y)
    assert all(same_run(fit.result(timeout=300), expected) for fit in fits)


def test_rows_in_memory_are_sharded_too(quick, big, client):
    X, y = big
    assert same_run(*(quick(backend=b, **SHARDED).fit(X, y) for b in ("dask", "cpu")))
    assert (evaluate("sin(x0)/x1", X, backend="dask") == evaluate("sin(x0)/x1", X)).all()


def test_a_bad_cell_on_a_worker_is_named(quick, big, client):
    X, y = big[0].copy(), big[1]
    X[100_000, 2] = np.nan
    with pytest.raises(MadgpError, match="column 'x2' has a missing value .* row 100000"):
        quick().fit(da.from_array(X, chunks=40_000), y)


def test_a_worker_killed_mid_run_changes_nothing(quick, big, client, monkeypatch):
    X, y = big
    expected, step, killed = quick(backend="cpu", **SHARDED).fit(X, y), TermsSearch.advance, []

    def stepping(search, _):
        if search.generation == 2 and isinstance(search._backend, DaskBackend) and not killed:
            shard = search._backend._shards[0][1]
            holder = client.who_has([shard])[shard.key][0]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGKILL)
        return step(search, 1)

    monkeypatch.setattr(TermsSearch, "advance", stepping)
    model = quick(**SHARDED).fit(da.from_array(X, chunks=40_000), y)
    assert killed and same_run(model, expected)


@pytest.mark.parametrize("loss", ["auto", "relative", "poisson", "robust"])
def test_each_loss_gives_the_cpu_model_and_score(quick, big, client, loss):
    X, y = big[0], np.exp(big[1] / 3)
    lazy = quick(loss=loss, **SHARDED).fit(da.from_array(X, chunks=50_000), y)
    local = quick(loss=loss, backend="cpu", **SHARDED).fit(X, y)
    assert same_run(lazy, local) and lazy.validation_score_ == local.validation_score_
    assert lazy.outlier_rows_.tolist() == [5, 6, BLOCK_ROWS + 9]
