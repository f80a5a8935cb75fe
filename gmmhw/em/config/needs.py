"""What a job needs of an EM engine, and the engine that a simulation makes for it."""

from dataclasses import KW_ONLY, dataclass, replace

from gmmhw.checks import bits_for_count
from gmmhw.em.config.engine import EmConfig
from gmmhw.em.config.sizing import plan
from gmmhw.errors import InputError
from gmmhw.families.targets import DEFAULT_PART, Target

_WIDEST_MEMORY = 512


@dataclass(frozen=True)
class Needs:
    """A model's size and kind. With `masks`, each row names the components that it may join."""

    components: int
    dims: int
    _: KW_ONLY
    paper: bool = False
    masks: bool = False
    full: bool = False
    weighted: bool = False


def plan_for(needs: Needs, target: Target | None) -> EmConfig:
    """With no target, the default part's engine, behind DRAM too wide ever to be the limit.

    Every configuration costs a compile. One folded engine serves all the larger models, and a
    parallel one for full covariances or weights gets a single row, which compiles sooner.
    """
    kind = {
        "paper": needs.paper,
        "folded": needs.masks,
        "full": needs.full,
        "weighted": needs.weighted,
    }
    if target is not None:
        return plan(target, needs.dims, needs.components, sparse=None, **kind)
    config = plan(
        None if needs.paper else Target(DEFAULT_PART), needs.dims, needs.components, **kind
    )
    if (needs.full or needs.weighted) and not config.folded:
        config = replace(config, rows=1)
    width = 32 << bits_for_count(config.beat_values + 1)
    return replace(config, memory_bits=min(width, _WIDEST_MEMORY))


def require_fit(config: EmConfig, needs: Needs) -> None:
    """Refuse a job that an engine was not built for."""
    built = "the device's engine was built"
    if config.paper != needs.paper:
        raise InputError(f"{built} {'with' if config.paper else 'without'} --paper")
    if config.full != needs.full:
        kinds = ("diagonal and spherical", "diag"), ("full and tied", "full")
        raise InputError(
            f"{built} for {kinds[config.full][0]} covariances; this job needs one built with "
            f"--covariance {kinds[needs.full][1]}"
        )
    if needs.weighted and not config.weighted:
        raise InputError("sample weights need an engine built with --weighted")
    too_large = needs.dims > config.dims or (
        needs.components > config.components and not config.folded
    )
    if too_large or (needs.paper and needs.dims != config.dims):
        raise InputError(
            f"the model is {needs.components} components x {needs.dims} dimensions, but {built} "
            f"for {config.components} x {config.dims}"
        )
    if needs.masks and not config.folded:
        raise InputError("a selection of components needs an engine built with --folded")
