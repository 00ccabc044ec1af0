"""Pandas's CSV reader, with each number rounded correctly: one last bit can change a model."""

from functools import partial

import pandas as pd

# From 3.1 on, pandas does so unasked, and warns of the option.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
read_csv = partial(pd.read_csv, **{"float_precision": "round_trip"} if _PANDAS < (3, 1) else {})
