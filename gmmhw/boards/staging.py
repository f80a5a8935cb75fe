"""Data that the host puts in DRAM during one run, for the next."""

from typing import NamedTuple

from numpy.typing import ArrayLike


class Ahead(NamedTuple):
    """What to stage at `address`, in bytes, once the engine has had DRAM for `after_cycles`."""

    address: int
    data: ArrayLike
    after_cycles: int
