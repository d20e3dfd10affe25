"""Refusing to compute in a forked child, where JAX would wait for ever on threads that are gone."""

import functools
import os


@functools.cache
def _first_process() -> int:
    """A forked child inherits the cached value."""
    return os.getpid()


def require_own_process() -> None:
    """Call it before using a device."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had already used estimax, and JAX cannot run "
            'in it. Start workers with multiprocessing.get_context("spawn") or "forkserver". '
            "Or pass all the datasets to one call, which uses every core."
        )
