"""pyarrow's compute functions, which it generates on import where no type checker sees them."""

from typing import Any

import pyarrow.compute

compute: Any = pyarrow.compute
