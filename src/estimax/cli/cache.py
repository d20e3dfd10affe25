"""Compiled kernels are kept on disk, so only the first run of a command waits for the compiler."""

import os
import warnings
from contextlib import suppress

from platformdirs import user_cache_path


def use_compilation_cache() -> None:
    """Turn on JAX's persistent cache. A command calls this before it computes anything.

    The cache is in the user's own cache folder, unless `JAX_COMPILATION_CACHE_DIR` names another.
    A folder that cannot be written, or a damaged entry, costs only the time to compile again.
    """
    import jax

    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = user_cache_path("estimax", appauthor=False) / "kernels"
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds executable code.
            jax.config.update("jax_compilation_cache_dir", str(folder))
