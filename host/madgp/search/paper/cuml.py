"""cuML's learners, with which the published search fitted each individual."""

from typing import Any

from sklearn.pipeline import make_pipeline

from madgp.errors import MadgpError, how_to_install
from madgp.search.paper import learners
from madgp.search.paper.configurations import COORDINATE_DESCENT, GRADIENT_DESCENT, Configuration


def published_learner(configuration: Configuration) -> Any:
    try:
        import cupy
        from cuml import linear_model, preprocessing

        cupy.cuda.runtime.getDeviceCount()  # raises without a GPU, which importing need not
    except (ImportError, RuntimeError) as error:
        raise MadgpError(
            f"learner='cuml' needs cuML and an NVIDIA GPU ({error}): leave the learner out, or "
            f"{how_to_install('cuml')}"
        ) from error
    method, alpha, l1_ratio, shuffles = configuration.learner
    if method == GRADIENT_DESCENT:
        return linear_model.MBSGDRegressor(
            penalty="l2",
            alpha=alpha,
            epochs=learners.EPOCHS,
            tol=learners.TOLERANCE,
            learning_rate="adaptive",
            eta0=learners.FIRST_RATE,
            batch_size=learners.BATCH_ROWS,
            n_iter_no_change=learners.PATIENCE,
        )
    if method == COORDINATE_DESCENT:
        # cuML's Lasso is this class with an l1_ratio of 1.
        return linear_model.ElasticNet(
            alpha=alpha,
            l1_ratio=l1_ratio,
            max_iter=learners.EPOCHS,
            tol=learners.TOLERANCE,
            solver="cd",
            selection="random" if shuffles else "cyclic",
        )
    if configuration.standardises:
        return make_pipeline(preprocessing.StandardScaler(), linear_model.LinearRegression())
    return linear_model.LinearRegression()


def is_cuml(learner: Any) -> bool:
    """A pipeline takes device arrays if all of its steps do."""
    steps = [step for _, step in getattr(learner, "steps", [("", learner)])]
    return all(type(step).__module__.partition(".")[0] == "cuml" for step in steps)


def to_device(array: Any) -> Any:
    """A CuPy array is returned as it is."""
    import cupy

    return cupy.asarray(array)


def to_host(array: Any) -> Any:
    """cuML answers in the kind of array that it was given, unless its `output_type` is set."""
    return to_device(array).get() if hasattr(array, "__cuda_array_interface__") else array
