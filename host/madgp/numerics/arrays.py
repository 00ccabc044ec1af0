"""The array that most of the host computes with."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
LARGEST = float(np.finfo(np.float64).max)
