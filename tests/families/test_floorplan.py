import pytest

from gmmhw.families.ecp5.floorplan import gather_rams, pin_rams
from gmmhw.families.ecp5.pinning import pin_multipliers
from gmmhw.families.targets import DEFAULT_PART, PARTS


def cell(kind, nets=(), **attributes):
    return {"type": kind, "connections": {"pins": list(nets)}, "attributes": attributes}


def position(pinned):
    x, y, _ = pinned["attributes"]["BEL"].split("/")
    return int(x[1:]), int(y[1:])


def multipliers(part, chains, length):
    cells = {
        f"{chain},{slot}": cell("MULT18X18D", [100 * chain + slot], gmmhw_place=f"{chain},{slot}")
        for chain in range(chains)
        for slot in range(length)
    }
    pin_multipliers(cells, part)
    return cells


@pytest.mark.parametrize("name", ["LFE5U-25F-6", "LFE5U-45F-6", "LFE5U-85F-6"])
def test_a_full_chip_gives_each_ram_a_site_of_its_own(name):
    part = PARTS[name]
    rams = {f"ram{i}": cell("DP16KD", gmmhw_beside="0,1") for i in range(part.resources.brams - 1)}
    rams["unwired"] = cell("PDPW16KD")
    assert pin_rams(multipliers(part, 2, 3) | rams, part)
    assert len({ram["attributes"]["BEL"] for ram in rams.values()}) == part.resources.brams


def test_rams_go_by_their_multipliers_and_the_rest_along_the_bottom():
    cells = multipliers(DEFAULT_PART, 12, 11)
    cells |= {f"ram{i}": cell("DP16KD", gmmhw_beside=f"{i},5") for i in range(12)}
    cells |= {"logic": cell("LUT4", [1005, 9000]), "shared": cell("DP16KD", [9000, "0"])}
    assert pin_rams(cells, DEFAULT_PART)
    for ram, multiplier, row in [
        ("shared", "10,5", 82),
        *((f"ram{i}", f"{i},5", 0) for i in range(12)),
    ]:
        (x, y), (near_x, near_y) = position(cells[ram]), position(cells[multiplier])
        assert abs(x - near_x) <= 1
        assert y == (row or near_y + 12)


def test_only_a_wide_queues_rams_are_gathered():
    enables = [7] * 6 + [8] * 5 + ["1"] * 6
    cells = {f"ram{i}": cell("DP16KD") for i in range(len(enables))} | {"other": cell("PDPW16KD")}
    for i, enable in enumerate(enables):
        cells[f"ram{i}"]["connections"]["CEB"] = [enable]
    gather_rams(cells, DEFAULT_PART)
    pinned = {name: position(ram) for name, ram in cells.items() if ram["attributes"]}
    assert list(pinned) == [f"ram{i}" for i in range(6)]
    columns, rows = map(set, zip(*pinned.values(), strict=True))
    assert (len(columns), rows) == (6, {82})
    assert max(columns) - min(columns) < 14


def test_rams_stay_free_unless_one_asks():
    cells = multipliers(DEFAULT_PART, 1, 2) | {"ram": cell("DP16KD", [0])}
    assert not pin_rams(cells, DEFAULT_PART)
    assert not cells["ram"]["attributes"]


def test_a_margin_moves_only_the_bottom_rams_to_the_right():
    cells = multipliers(DEFAULT_PART, 12, 11)
    cells |= {"own": cell("DP16KD", gmmhw_beside="3,5"), "shared": cell("DP16KD", [305])}
    pin_rams(cells, DEFAULT_PART, margin=18)
    x = position(cells["3,5"])[0]
    assert abs(position(cells["own"])[0] - x) <= 1
    assert abs(position(cells["shared"])[0] - (x + 18)) <= 2
