"""The Gaussian process behind the search over several knobs."""

from __future__ import annotations

import warnings

import numpy as np
from numpy.typing import NDArray

from calibrate._model.errors import UsageError

try:
    from skopt.learning import GaussianProcessRegressor
    from skopt.learning.gaussian_process.kernels import ConstantKernel, Matern
    from threadpoolctl import threadpool_limits
except ImportError as error:
    raise UsageError(
        "A size with several knobs needs scikit-optimize. Install calibrate's extra `search`"
        " (pytest-calibrate[search]), or run: pip install scikit-optimize"
    ) from error

Array = NDArray[np.float64]

# Fixed hyperparameters, since a few noisy points cannot fit them. Log durations bend gently.
_LENGTH_SCALE = 3.0
_VARIANCE = 4.0
_NOISE = 0.04


def predict(tried: Array, values: Array, points: Array) -> tuple[Array, Array]:
    """The mean and standard deviation at `points`, given `values` at `tried`."""
    kernel = ConstantKernel(_VARIANCE) * Matern(_LENGTH_SCALE, nu=2.5)
    process = GaussianProcessRegressor(kernel, alpha=_NOISE, optimizer=None)
    # OpenBLAS's threads would go on spinning into the next trial.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        process.fit(tried, values - values.mean())
        mean, deviation = process.predict(points, return_std=True)
    return mean + values.mean(), deviation
