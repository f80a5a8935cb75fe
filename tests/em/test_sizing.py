import pytest

from gmmhw.em.config.engine import EmConfig, SparseConfig
from gmmhw.em.config.resources import estimate
from gmmhw.em.config.sizing import plan
from gmmhw.errors import InputError
from gmmhw.families.targets import DEFAULT_PART, PARTS, Target

LARGEST = Target(DEFAULT_PART)
ROOMY = {name: part for name, part in PARTS.items() if Target(part).room.brams >= 32}


@pytest.mark.parametrize(
    ("dims", "components", "rows"),
    [(3, 2, 6), (3, 4, 3), (3, 6, 2), (6, 2, 3), (6, 4, 1), (6, 6, 1)],
)
def test_small_models_take_several_rows_a_cycle(dims, components, rows):
    assert plan(LARGEST, dims, components) == EmConfig(dims, components, rows)


@pytest.mark.parametrize(
    ("dims", "components", "rows", "folded"),
    [(2, 3, 5, False), (3, 8, 1, False), (4, 6, 8, True), (32, 16, 8, True), (32, 2048, 8, True)],
)
def test_full_covariances_are_parallel_where_they_fit(dims, components, rows, folded):
    config = plan(LARGEST, dims, components, full=True)
    assert (config.rows, config.folded) == (rows, folded)


@pytest.mark.parametrize(("full", "steps"), [(False, 16), (True, 64)])
def test_a_folded_engine_for_one_model_holds_just_that(full, steps):
    config = plan(LARGEST, 6, 8, folded=True, full=full, exact=True)
    assert config == EmConfig(6, 8, 8, steps, full=full)


@pytest.mark.parametrize(
    ("dims", "components", "options", "sparse"),
    [
        (60, 64, {}, True),
        (39, 2048, {"folded": True}, True),
        (13, 16, {}, False),
        (3, 256, {}, False),
        (100, 64, {}, False),
        (60, 64, {"weighted": True}, False),
        (60, 64, {"rows": 4}, False),
    ],
)
def test_a_sparse_engine_is_chosen_where_it_is_the_faster(dims, components, options, sparse):
    config = plan(LARGEST, dims, components, sparse=None, **options)
    assert isinstance(config, SparseConfig) == sparse


def test_one_folded_engine_holds_every_model_up_to_4096_lanes():
    config = plan(LARGEST, 64, 64)
    assert all(config.tile_components(d) >= min(256, 4096 // d) for d in range(1, 65))
    assert {plan(LARGEST, d, k) for k, d in [(16, 13), (10, 64), (256, 3), (2048, 60)]} == {config}


@pytest.mark.parametrize("part", ROOMY.values(), ids=ROOMY)
@pytest.mark.parametrize(("dims", "components"), [(1, 1), (3, 2), (6, 6), (60, 2048), (256, 3)])
def test_every_part_takes_every_size(part, dims, components):
    assert part.resources.holds(estimate(plan(Target(part), dims, components)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": 6, "components": 6, "paper": True}, "216 multipliers.*--components 4 would fit"),
        ({"dims": 6, "components": 6, "rows": 2}, "288 multipliers.*--rows 1 would fit"),
        ({"dims": 7, "components": 7, "rows": 1}, "196 multipliers.*--folded would fit"),
        ({"dims": 7, "components": 7, "streaming": True}, "--folded would fit, in place of"),
        ({"dims": 33, "components": 2, "full": True}, "up to 32 dimensions, not 33"),
        ({"dims": 2, "components": 2, "paper": True, "full": True}, "parallel and diagonal"),
        ({"dims": 2, "components": 2, "streaming": True, "folded": True}, "cannot be folded"),
        ({"dims": 0, "components": 6}, "dims must be"),
        ({"dims": 257, "components": 6}, "dims must be a whole number from 1 to 256"),
        ({"dims": 6, "components": 10**9}, "components must be"),
        ({"dims": 50, "components": 60_000, "paper": True}, "3,000,000 lanes"),
        ({"dims": 2, "components": 2, "paper": True, "folded": True}, "cannot be folded"),
        ({"dims": 73, "components": 2, "sparse": True}, "dims must be .* to 72"),
        ({"dims": 9, "components": 2, "sparse": True, "weighted": True}, "has no weights"),
    ],
)
def test_refusals_name_the_cause_and_what_would_fit(options, message):
    with pytest.raises(InputError, match=message):
        plan(LARGEST, **options)
