"""The narrow arrays that tree kernels work on. Indices are unsigned, which spares numba a sign check."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Indices = NDArray[np.uint32]
Words = NDArray[np.uint64]
Sums = NDArray[np.int32]
Singles = NDArray[np.float32]

Records = Any
"""A structured array. Compiled code reads its fields as attributes, which numpy's types do not describe."""

# Casts for compiled code, where they stand for machine types and mix freely with Python's numbers.
u8: Any = np.uint8
u32: Any = np.uint32
u64: Any = np.uint64
i32: Any = np.int32
i64: Any = np.int64
f32: Any = np.float32
