"""Gives every block RAM a site, by the multipliers that `pinning` has placed.

Neither of nextpnr's placers copes while it has most of a chip's RAMs to move.
"""

import re
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from gmmhw.families.ecp5.parts import sites_of
from gmmhw.families.family import BESIDE, PLACE, Cell, Part

_RAMS = ("DP16KD", "PDPW16KD")
_BELOW = 12  # rows from a multiplier to the RAMs that serve it
_MOST_LOADS = 32  # a net with more is a clock, a reset or an enable, and says nothing of nearness
_FARTHEST = 12  # nets
_WIDE_QUEUE = 6  # block RAMs


def _position(cell: Cell) -> list[int]:
    return [*map(int, re.findall(r"[XY](\d+)", cell["attributes"]["BEL"]))]


def _nearest(cells: list[Cell], sources: list[int]) -> NDArray[np.int32]:
    """For each cell, the one of `sources` that is the fewest nets away; negative if it is far."""
    nets = defaultdict(set)
    for index, cell in enumerate(cells):
        for bits in cell["connections"].values():
            for bit in bits:
                nets[bit].add(index)
    local = [
        ends for bit, ends in nets.items() if isinstance(bit, int) and len(ends) <= _MOST_LOADS
    ]
    links = np.array([(len(cells) + net, end) for net, ends in enumerate(local) for end in ends])
    size = len(cells) + len(local)
    graph = coo_array((np.ones(len(links)), links.T.astype(np.int32)), (size, size))
    found = dijkstra(graph, False, sources, True, limit=2 * _FARTHEST, min_only=True)
    return found[2]


def gather_rams(cells: dict[str, Cell], part: Part) -> None:
    """Put the RAMs of a wide queue side by side, in the middle of the bottom row.

    One net, which must settle within a cycle, enables them all. The placer would scatter them.
    """
    queues = defaultdict(list)
    for _, cell in sorted(cells.items()):
        if cell["type"] == "DP16KD" and isinstance(net := cell["connections"]["CEB"][0], int):
            queues[net].append(cell)
    _, ram_rows, columns = sites_of(part)
    sites = sorted(
        ((x + 2 * z, z) for x in columns for z in range(4)),
        key=lambda site: abs(site[0] - columns[len(columns) // 2]),
    )
    wide = [ram for rams in queues.values() if len(rams) >= _WIDE_QUEUE for ram in rams]
    for ram, (x, z) in zip(wide, sorted(sites[: len(wide)]), strict=False):
        ram["attributes"]["BEL"] = f"X{x}/Y{ram_rows[-1]}/EBR{z}"


def pin_rams(named_cells: dict[str, Cell], part: Part, margin: int = 0) -> bool:
    """If any RAM of a Yosys JSON module asks to be beside a multiplier, set `BEL` on all of them.

    The others go along the bottom, and draw their logic with them. They lie under the multiplier
    that they feed, moved `margin` columns to the right; or, if they feed none, on the right.
    """
    cells = [named_cells[name] for name in sorted(named_cells)]
    rams = [index for index, cell in enumerate(cells) if cell["type"] in _RAMS]
    if not any(BESIDE in cells[index]["attributes"] for index in rams):
        return False
    places = {
        place: index for index, cell in enumerate(cells) if (place := cell["attributes"].get(PLACE))
    }
    nearest, wishes = _nearest(cells, [*places.values()]), []
    _, ram_rows, columns = sites_of(part)
    far_x = columns[-len(columns) // 4]
    for index in rams:
        if beside := cells[index]["attributes"].get(BESIDE):
            x, y = _position(cells[places[beside]])
            wishes.append((x, y + _BELOW))
        else:
            x = _position(cells[nearest[index]])[0] + margin if nearest[index] >= 0 else far_x
            wishes.append((x, ram_rows[-1] + _BELOW))

    sites = [(x + 2 * z, y, z) for y in ram_rows for x in columns for z in range(4)]
    gaps = np.array(wishes)[:, None] - np.array(sites)[:, :2]
    for index, site in zip(
        rams, linear_sum_assignment(np.square(gaps).sum(axis=2))[1], strict=True
    ):
        cells[index]["attributes"]["BEL"] = "X{}/Y{}/EBR{}".format(*sites[site])
    return True
