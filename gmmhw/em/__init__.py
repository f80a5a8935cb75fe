"""The EM engine: trains a Gaussian mixture with one pass over the rows for each iteration.

`EmEngine(EmConfig(...))` is the gateware, and `gmmhw.em.model.engine` gives the same integers.
"""

from typing import TYPE_CHECKING

from gmmhw.exports import on_first_use

if TYPE_CHECKING:
    from gmmhw.em.config.engine import EmConfig, SparseConfig
    from gmmhw.em.gateware.engine import EmEngine

__all__ = ["EmConfig", "EmEngine", "SparseConfig"]
__getattr__ = on_first_use(
    __name__,
    {
        "EmConfig": ".config.engine",
        "SparseConfig": ".config.engine",
        "EmEngine": ".gateware.engine",
    },
)
