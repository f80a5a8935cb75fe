"""The FPGAs that designs are sized for."""

from dataclasses import dataclass, replace

from gmmhw.errors import InputError


@dataclass(frozen=True)
class Resources:
    luts: int = 0
    dsps: int = 0
    brams: int = 0

    def __str__(self) -> str:
        return f"{self.dsps} multipliers, {self.brams} block RAMs and {self.luts:,} LUTs"

    def holds(self, need: "Resources") -> bool:
        return need.luts <= self.luts and need.dsps <= self.dsps and need.brams <= self.brams


@dataclass(frozen=True)
class Part:
    """An FPGA. Each crossing of `dsp_rows` and `dsp_columns` has four 18 x 18 multipliers."""

    name: str
    family: str
    resources: Resources
    device: str = ""
    speed: int = 0
    dsp_rows: tuple[int, ...] = ()
    dsp_columns: tuple[int, ...] = ()


@dataclass(frozen=True)
class Target:
    """Where an engine is to live: alone on a part, or beside a board's controllers.

    `memory_bits` and `memory_bytes` describe the board's DRAM, and are 0 for a bare part.
    """

    part: Part
    reserved: Resources = Resources()
    memory_bits: int = 0
    memory_bytes: int = 0

    @property
    def room(self) -> Resources:
        whole, taken = self.part.resources, self.reserved
        return Resources(
            whole.luts - taken.luts, whole.dsps - taken.dsps, whole.brams - taken.brams
        )


def _ecp5(size: int, resources: Resources, rows: tuple[int, ...], *columns: range) -> list[Part]:
    sites = tuple(x for run in columns for x in run)
    part = Part("", "ecp5", resources, f"{size}k", 0, rows, sites)
    return [replace(part, name=f"LFE5U-{size}F-{speed}", speed=speed) for speed in (6, 7, 8)]


PARTS = {
    part.name: part
    for part in (
        *_ecp5(12, Resources(12_144, 28, 32), (13,), range(4, 23, 9), range(33, 61, 9)),
        *_ecp5(25, Resources(24_288, 28, 56), (13,), range(4, 23, 9), range(33, 61, 9)),
        *_ecp5(45, Resources(43_848, 72, 108), (22, 46), range(4, 32, 9), range(42, 79, 9)),
        *_ecp5(85, Resources(83_640, 156, 208), (10, 34, 58), range(4, 59, 9), range(69, 115, 9)),
        # Resource counts only. The size is the XC7VX485T's, in 18-kbit RAMs.
        Part("xc7", "xc7", Resources(303_600, 2_800, 2_060)),
    )
}
DEFAULT_PART = PARTS["LFE5U-85F-8"]


def find_part(name: str) -> Part:
    for part in PARTS.values():
        if part.name.lower() == name.lower():
            return part
    raise InputError(f"unknown part {name!r}; the parts are {', '.join(PARTS)}")
