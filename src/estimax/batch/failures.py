"""The one warning that a call with failed datasets gives."""

import warnings

import numpy as np

from estimax.numerics.status import Status


class EstimationWarning(UserWarning):
    """Some datasets have no valid estimate. Their `status` says why."""


def count_statuses(status: np.ndarray) -> dict[Status, int]:
    status = np.asarray(status)
    return {
        code: count for code in Status if (count := int(np.count_nonzero(status == code.value)))
    }


def warn_of_failures(status: np.ndarray, stacklevel: int, cause: str = "") -> None:
    if int(status.max(initial=0)) <= Status.BOUNDARY:
        return
    failed = {code: n for code, n in count_statuses(status).items() if code > Status.BOUNDARY}
    causes = ", ".join(f"{count} {code.name}" for code, count in failed.items())
    warnings.warn(
        f"{sum(failed.values())} of {status.size} datasets failed: {causes}. Their estimates are "
        f"NaN; see `status`. {cause}".strip(),
        EstimationWarning,
        stacklevel=stacklevel + 1,
    )
