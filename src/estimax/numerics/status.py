"""The outcome of estimating from one dataset."""

import enum


class Status(enum.IntEnum):
    """Failure is data: every dataset gets one of these codes, whatever its neighbours do."""

    OK = 0
    """A verified maximum."""
    BOUNDARY = 1
    """The maximum is on the edge of the parameter space or at a limiting family. It is valid."""
    NO_ESTIMATE = 2
    """The likelihood is unbounded, or the data do not identify the parameters."""
    INVALID_DATA = 3
    """An observation is outside the model's support."""
    NOT_CONVERGED = 4
    """The solver gave up."""
