"""Small helpers for pyarrow."""

from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute

compute: Any = pyarrow.compute  # Generated on import, where no type checker sees it.


def is_text(kind: pyarrow.DataType) -> bool:
    return pyarrow.types.is_string(kind) or pyarrow.types.is_large_string(kind)


def matches(text: Any, pattern: str) -> np.ndarray:
    """Which cells hold the regular expression. A null does not."""
    return np.asarray(compute.match_substring_regex(text, pattern).fill_null(False))
