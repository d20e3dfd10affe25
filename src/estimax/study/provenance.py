"""The versions that computed a study. Work done with different ones is never mixed."""

import functools
import platform
from collections.abc import Mapping
from importlib.metadata import version

ESTIMAX_VERSION = "0.2.0"  # an editable install's metadata stays behind when the source moves on
MATCHING_PACKAGES = ("estimax", "jax")


@functools.cache
def current_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("jax", "jaxlib", "numpy")}
    return {"estimax": ESTIMAX_VERSION, **libraries, "python": platform.python_version()}


def version_conflict(stored: Mapping[str, str]) -> str | None:
    """How to reproduce a study that has these versions, or None if the present ones can."""
    current = current_versions()
    if not (differing := [name for name in MATCHING_PACKAGES if stored[name] != current[name]]):
        return None
    then, now = (" and ".join(f"{k} {v[k]}" for k in differing) for v in (stored, current))
    pins = " ".join(f"{name}=={stored[name]}" for name in MATCHING_PACKAGES)
    return f"was made with {then}, and this is {now}, whose results may differ. Install {pins}"
