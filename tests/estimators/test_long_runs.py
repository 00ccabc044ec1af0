import signal

import numpy as np
import pytest

from madgp import M5GPClassifier, MadgpError
from madgp.data.rows import BLOCK_ROWS, ArrayRows
from madgp.finishing import validation
from madgp.models import checkpoint
from madgp.search import running
from madgp.search.terms.search import TermsSearch


def everything(model):
    return model.front_.to_csv(), model.history_.to_csv(), model.export("python")


@pytest.fixture(autouse=True)
def ctrl_c_as_in_a_terminal():
    """A background job starts with the signal ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def during(monkeypatch):
    """Does something in the middle of one generation."""

    def arrange(generation, action):
        step = TermsSearch.advance

        def stepping(search, _):
            if search.generation + 1 == generation:
                monkeypatch.setattr(TermsSearch, "advance", step)
                action()
            return step(search, 1)

        monkeypatch.setattr(TermsSearch, "advance", stepping)

    return arrange


@pytest.mark.parametrize("search", ["terms", "paper"])
@pytest.mark.parametrize("was_warm", [True, False])
def test_a_warm_start_ends_where_one_run_would(quick, table, search, was_warm):
    model = quick(search=search, generations=3, random_state=None, warm_start=was_warm).fit(*table)
    seed = model.seed_
    model.set_params(generations=7, warm_start=True).fit(*table)
    assert everything(model) == everything(
        quick(search=search, generations=7, random_state=seed).fit(*table)
    )


def test_a_warm_start_repeats_no_generation(quick, table, during):
    model = quick(generations=3, warm_start=True, validate=False).fit(*table)
    during(1, pytest.fail)
    assert model.set_params(generations=5).fit(*table).n_generations_ == 5
    assert model.set_params(deploy="same").fit(*table).n_generations_ == 5


def test_a_checkpoint_keeps_the_validation_and_the_rows_set_aside(quick, table, tmp_path, during):
    X, y = table[0].mask(table[0].index.to_series() == 7, -9999), table[1]
    with pytest.warns(UserWarning, match="set aside"):
        first = quick(checkpoint=tmp_path / "run").fit(X, y)
        during(1, pytest.fail)
        again = quick(checkpoint=tmp_path / "run").fit(X, y)
    assert again.validation_score_ == first.validation_score_ > 0.9
    assert again.outlier_rows_.tolist() == [7]


@pytest.mark.parametrize("loss", ["auto", "poisson", "robust"])
def test_a_run_in_parts_keeps_its_notable_rows_and_weights(quick, loss):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(1, 5, 6000), np.arange(6000) % 600 == 1])
    y = (X[:, 0] ** 2 + 30 * X[:, 1]) * rng.lognormal(0, 0.02, 6000)
    parts = quick(loss=loss, generations=70, warm_start=True).fit(X, y)
    whole = quick(loss=loss, generations=130).fit(X, y)
    assert everything(parts.set_params(generations=130).fit(X, y)) == everything(whole)
    assert parts.validation_score_ == whole.validation_score_


def test_ctrl_c_during_validation_keeps_the_model(quick, table, monkeypatch):
    whole, folds_of = quick().fit(*table), validation.folds_of

    def interrupting(*arguments):
        signal.raise_signal(signal.SIGINT)
        return folds_of(*arguments)

    monkeypatch.setattr(validation, "folds_of", interrupting)
    cut = quick().fit(*table)
    assert everything(cut) == everything(whole) and cut.validation_score_ > 0.9


def test_max_time_leaves_room_for_validation(quick, table, monkeypatch):
    ticks, step = [0.0], TermsSearch.advance

    def stepping(search, _):
        ticks[0] += 1
        return step(search, 1)

    monkeypatch.setattr(TermsSearch, "advance", stepping)
    monkeypatch.setattr("time.monotonic", lambda: ticks[0])
    model = quick(generations=10**9, max_time=400).fit(*table)
    assert 150 < model.n_generations_ < 250 and ticks[0] <= 400
    assert model.validation_score_ > 0.98


def test_a_checkpoint_resumes_on_another_back_end(quick, rings, tmp_path):
    path = tmp_path / "run.npz"
    quick(M5GPClassifier, generations=2, checkpoint=path, backend="golden").fit(*rings)
    resumed = quick(M5GPClassifier, generations=6, checkpoint=path, n_jobs=2).fit(*rings)
    assert everything(resumed) == everything(quick(M5GPClassifier, generations=6).fit(*rings))
    assert list(tmp_path.iterdir()) == [path]


def test_a_crashed_run_resumes_from_its_last_checkpoint(
    quick, table, tmp_path, monkeypatch, during
):
    monkeypatch.setattr(running, "CHECKPOINT_SECONDS", 0.0)
    path = tmp_path / "run.npz"
    during(4, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        quick(checkpoint=path).fit(*table)
    assert checkpoint.RunState.read(path).history[-1].generation == 3
    monkeypatch.undo()
    assert everything(quick(checkpoint=path).fit(*table)) == everything(quick().fit(*table))


def test_a_failed_write_leaves_the_old_checkpoint(quick, table, tmp_path, monkeypatch):
    path = tmp_path / "run.npz"
    quick(generations=2, checkpoint=path).fit(*table)
    before = path.read_bytes()

    def fill_the_disk(stream, **_):
        stream.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    with pytest.raises(OSError, match="No space"), pytest.warns(match="cannot write"):
        quick(generations=3, checkpoint=path).fit(*table)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_checkpoint_of_another_run_is_refused_and_kept(quick, table, tmp_path, monkeypatch):
    (X, y), path = table, tmp_path / "run.npz"
    quick(checkpoint=path).fit(X, y)
    before = path.read_bytes()
    for parameters, target, message in [
        ({}, y + 1, "differs in its data"),
        ({"random_state": 1}, y, "differs in its seed"),
        ({"primitives": "mad04"}, y, "differs in its primitives"),
        ({"operators": "add mul"}, y, "differs in its operators"),
        ({"loss": "relative"}, y, "differs in its loss"),
        ({"outliers": "keep"}, y, "differs in its outliers"),
        ({"generations": 2}, y, "already done 8 generations"),
    ]:
        with pytest.raises(MadgpError, match=message):
            quick(checkpoint=path, **parameters).fit(X, target)
    monkeypatch.setattr(checkpoint, "VERSION", 0)
    with pytest.raises(MadgpError, match="upgrade madgp"):
        quick(checkpoint=path).fit(X, y)
    assert path.read_bytes() == before
    for content in (b"a,b\n1,2\n", before[: len(before) // 2]):
        path.write_bytes(content)
        with pytest.raises(MadgpError, match="not a whole madgp checkpoint"):
            quick(checkpoint=path).fit(X, y)
        assert path.read_bytes() == content


def test_max_time_gives_the_model_of_the_generations_done(quick, table):
    cut = quick(generations=10**9, max_time=0.1).fit(*table)
    assert cut.stopped_by_ == "max_time"
    assert everything(cut) == everything(quick(generations=cut.n_generations_).fit(*table))


def test_ctrl_c_returns_the_best_so_far(quick, table, during):
    during(4, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.warns(UserWarning, match="interrupted after 4 generations"):
        cut = quick(generations=10**9).fit(*table)
    assert everything(cut) == everything(quick(generations=4).fit(*table))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    during(4, lambda: [signal.raise_signal(signal.SIGINT) for _ in range(2)])
    with pytest.raises(KeyboardInterrupt):
        quick().fit(*table)


def test_ctrl_c_ends_a_run_whose_generations_are_queued(quick, table, monkeypatch):
    advance = TermsSearch.advance

    def interrupted(search, most):
        if most > 1:
            patch.setattr(TermsSearch, "advance", advance)
            signal.raise_signal(signal.SIGINT)
        return advance(search, most)

    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="interrupted after 20"):
        patch.setattr(running, "RESPONSE_SECONDS", 1e6)
        patch.setattr(TermsSearch, "advance", interrupted)
        cut = quick(generations=1000).fit(*table)
    assert everything(cut) == everything(quick(generations=20).fit(*table))


def test_ctrl_c_waits_for_no_pass_over_many_rows(quick, during, monkeypatch):
    X = np.sort(np.random.default_rng(0).uniform(1, 2, (3 * BLOCK_ROWS, 1)), axis=0)

    map_blocks = ArrayRows.map_blocks

    def only_samples(rows, function):
        assert len(rows) <= BLOCK_ROWS
        return map_blocks(rows, function)

    def interrupt():
        signal.raise_signal(signal.SIGINT)
        monkeypatch.setattr(ArrayRows, "map_blocks", only_samples)

    during(4, interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        assert quick().fit(X, np.sin(X[:, 0])).score(X, np.sin(X[:, 0])) > 0.9999


def test_progress_goes_to_standard_error(quick, table, capsys):
    quick(verbose=1).fit(*table)
    printed = capsys.readouterr()
    assert "generation 8/8" in printed.err and not printed.out


def test_numpy_integers_are_parameters_too(quick, table, tmp_path):
    model = quick(search="paper", configuration=np.int64(2), checkpoint=tmp_path / "run")
    assert model.set_params(generations=np.int64(2)).fit(*table).n_generations_ == 2
