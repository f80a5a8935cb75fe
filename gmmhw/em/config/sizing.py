"""Chooses the arrangement of lanes that makes the most of a part."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gmmhw.checks import bits_for_count, ceil_div, require_range
from gmmhw.em.config import engine
from gmmhw.em.config.engine import EmConfig, SparseConfig
from gmmhw.em.config.resources import estimate
from gmmhw.em.config.schedule import most_cycles
from gmmhw.errors import InputError
from gmmhw.families.targets import DEFAULT_PART, Resources, Target

MAX_MODEL_COMPONENTS = 65_536
_USUAL_DIMS = 64
# The components and steps of a folded engine. For diagonal covariances the first holds every model
# with K <= 256 and K x D <= 4,096. The later ones fill shallower RAMs.
_DIAGONAL_SIZES = [(256, steps - engine.STEP_SLACK) for steps in (1600, 1024, 512)]
_FULL_SIZES = [(64, engine.MAX_STEPS), (32, engine.MAX_STEPS), (32, 1024), (16, 512)]
_SPARSE_SIZE = 256, 512
_SPARSE_ROWS = 7  # these take three quarters of an 85F's registers
_UNTARGETED_MULTIPLIERS = 256  # with no part named, in the largest model that is not folded
_MANY_ROWS = 840  # a multiple of every block length
_ROUTABLE_SHARE = 0.75  # of the LUTs


@dataclass(frozen=True)
class _Request:
    """The arguments of `plan`."""

    dims: int
    components: int
    paper: bool
    rows: int | None
    folded: bool
    full: bool
    weighted: bool
    streaming: bool
    exact: bool
    models: int | None

    def config(
        self, target: Target | None, make: type[EmConfig] = EmConfig, /, **sizes: int
    ) -> EmConfig:
        sizes = {"dims": self.dims, "components": self.components} | sizes
        kind = {name: getattr(self, name) for name in ("paper", "full", "weighted", "streaming")}
        return make(**sizes, **kind, memory_bits=target.memory_bits if target else 0)  # type: ignore[arg-type]

    def sparse(self, target: Target | None) -> EmConfig:
        components, steps, dims = *_SPARSE_SIZE, max(_USUAL_DIMS, self.dims)
        if self.exact:
            dims, chunks = self.dims, ceil_div(self.dims, engine.SPARSE_LANE_DIMS)
            components = max(2, min(self.components, components, steps // chunks))
            steps = components * chunks
        sizes = {"dims": dims, "components": components, "steps": steps, "models": self.models or 1}
        return self.config(target, SparseConfig, rows=self.rows or _SPARSE_ROWS, **sizes)


def plan(
    target: Target | None,
    dims: int,
    components: int,
    *,
    paper: bool = False,
    rows: int | None = None,
    folded: bool = False,
    sparse: bool | None = False,
    full: bool = False,
    weighted: bool = False,
    streaming: bool = False,
    exact: bool = False,
    models: int | None = None,
) -> EmConfig:
    """The fastest engine for a model of this size that fits `target`.

    It is folded if the model has more lanes than fit, or if `folded` asks for it. A folded engine
    serves other models too, unless `exact` sizes it to this one. With no target, an unfolded
    engine takes one row a cycle, and a folded one is sized for the default part.
    On a board with DRAM, a parallel engine lets `models` share a pass: by default 8, if that fits.
    If `sparse` is None, a sparse engine is chosen where it fits and is the faster on any data.
    """
    if full and dims > engine.MAX_FULL_DIMS:
        raise InputError(
            f"the hardware takes full covariances of up to {engine.MAX_FULL_DIMS} dimensions, not "
            f"{dims:,}; the device golden has no such limit"
        )
    require_range("dims", dims, 1, engine.most_dims(paper=paper, full=full))
    require_range("components", components, 1, MAX_MODEL_COMPONENTS)
    if rows is not None:
        require_range("rows", rows, 1, engine.MAX_ROWS)
    if models is not None:
        require_range("models", models, 1, engine.MAX_MODELS)
    if folded and (paper or streaming):
        kind = "the paper's" if paper else "a streaming"
        raise InputError(f"{kind} engine cannot be folded")
    request = _Request(
        dims, components, paper, rows, folded, full, weighted, streaming, exact, models
    )
    if sparse:
        return _fitting(target, request.sparse(target))
    multipliers = components * dims * (dims + 3 if full else 4)
    small = multipliers <= _UNTARGETED_MULTIPLIERS
    if target is None and not folded and (paper or streaming or small):
        return request.config(None, rows=rows or 1, models=models or 1)

    target = target or Target(DEFAULT_PART)
    if config := _fastest(target, request):
        return _sparse_if_faster(target, request, config) if sparse is None else config
    tried = _candidates(target, request)
    need = f"about {estimate(tried[-1])}" if tried else f"{dims * components:,} lanes"
    raise InputError(
        f"the engine needs {need}, but {target.part.name} has room for {_room(target)}; "
        + _advice(target, request)
    )


def _fitting(target: Target | None, config: EmConfig) -> EmConfig:
    if target and not _room(target).holds(estimate(config)):
        raise InputError(
            f"the sparse engine needs about {estimate(config)}, but {target.part.name} has room "
            f"for {_room(target)}; give fewer --rows, or leave out --sparse"
        )
    return config


def _sparse_if_faster(target: Target, request: _Request, usual: EmConfig) -> EmConfig:
    dims, components = request.dims, request.components
    special = request.full or request.weighted or target.on_board or request.rows
    if special or not usual.folded or dims > engine.SPARSE_MAX_CHUNKS * engine.SPARSE_LANE_DIMS:
        return usual

    def cycles(config: EmConfig) -> int:
        tiles = ceil_div(components, config.tile_components(dims))
        runs = 2 * tiles if tiles > 1 else 1
        return runs * most_cycles(config, _MANY_ROWS, dims, ceil_div(components, tiles))

    sparse = request.sparse(target)
    faster = cycles(sparse) < cycles(usual)
    return sparse if faster and _room(target).holds(estimate(sparse)) else usual


def _room(target: Target) -> Resources:
    """What can be filled and still route."""
    return replace(target.room, luts=target.routable_luts(_ROUTABLE_SHARE))


def _fastest(target: Target, request: _Request) -> EmConfig | None:
    room = _room(target)
    return next((c for c in _candidates(target, request) if room.holds(estimate(c))), None)


def _candidates(target: Target, request: _Request) -> list[EmConfig]:
    """The fastest first."""
    counts = [request.rows or 1]
    if not (request.rows or request.paper):
        counts = list(range(engine.MAX_ROWS, 0, -1))
    lanes = request.dims * request.components
    sharing = bool(target.memory_bits) and not (request.paper or request.streaming)
    shares = [request.models] if request.models else [engine.MAX_MODELS] * sharing + [1]
    parallel = [
        request.config(target, rows=rows, models=models)
        for models in shares
        for rows in counts
        if not request.folded and rows * lanes <= engine.MAX_PARALLEL_LANES
    ]
    if request.paper or request.streaming or (request.rows and parallel):
        return parallel

    def speed(config: EmConfig) -> float:
        """A model that is too large to hold goes through in tiles, which take two sweeps."""
        return config.rows / (1 + (config.tile_components(request.dims) < request.components))

    if parallel and shares[-1] > 1:
        return parallel
    folded = [
        replace(c, rows=rows, models=shares[-1])
        for rows in counts
        for c in _folded(target, request)
    ]
    return parallel + sorted(folded, key=speed, reverse=True)


def _folded(target: Target, request: _Request) -> Iterator[EmConfig]:
    dims = (
        engine.MAX_FULL_DIMS
        if request.full
        else max(_USUAL_DIMS, 1 << bits_for_count(request.dims))
    )
    sizes = _FULL_SIZES if request.full else _DIAGONAL_SIZES
    if request.full and request.components <= sizes[1][0]:
        sizes = sizes[1:]
    for components, steps in sizes:
        config = request.config(target, dims=dims, components=components, steps=steps)
        if request.exact:
            held = max(2, min(request.components, config.tile_components(request.dims)))
            steps = held * config.component_steps(request.dims)
            config = replace(config, dims=request.dims, components=held, steps=steps)
        yield config


def _advice(target: Target, request: _Request) -> str:
    if request.paper:
        most = min(request.components, engine.MAX_PARALLEL_LANES // request.dims)
        for fewer in range(most, 0, -1):
            if _fastest(target, replace(request, components=fewer, rows=1)):
                return f"--components {fewer} would fit, as would this size without --paper"
        return "fewer --dims would fit, as would this size without --paper"
    if best := _fastest(target, replace(request, rows=None, models=None)):
        models = f" --models {best.models}" * (request.models is not None)
        return f"--rows {best.rows}{' --folded' * best.folded}{models} would fit"
    if request.streaming and _fastest(target, replace(request, rows=None, streaming=False)):
        return "--folded would fit, in place of --streaming"
    return "a larger part would fit"
