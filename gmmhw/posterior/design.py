"""The posterior engine."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from amaranth.lib import wiring

from gmmhw.blocks.softmax.model import pruning_gap
from gmmhw.devices.port import Port
from gmmhw.devices.report import RunReport
from gmmhw.devices.simulated import SimulatedPort
from gmmhw.errors import InputError
from gmmhw.families.targets import Target
from gmmhw.flow.conditions import Conditions
from gmmhw.flow.design import Design, Outcome, require_equal
from gmmhw.formats.saved import read_mixture
from gmmhw.mixtures import FullGmm
from gmmhw.posterior.bundle.kit import kit
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import Mode, PosteriorConfig
from gmmhw.posterior.config.sizing import USUAL_BEST, plan_posterior
from gmmhw.posterior.gateware.engine import PosteriorEngine
from gmmhw.posterior.host.engines import GoldenEngine, Models, RtlEngine
from gmmhw.posterior.model.quantise import Scale, quantise_diagonal, quantise_full
from gmmhw.posterior.paper import design as paper_posterior
from gmmhw.posterior.paper.config import PaperPosteriorConfig
from gmmhw.posterior.rate import expected_rate


def configure(
    target: Target | None,
    *,
    dims: Annotated[int, "The most dimensions that a model may have, up to 128"] = 60,
    components: Annotated[int, "The most Gaussians that it may have, up to 16,384"] = 2048,
    lanes: Annotated[int, "Multipliers in each unit's dot product, even; chosen if 0"] = 0,
    units: Annotated[int, "Frames worked on at once, up to 32; chosen if 0"] = 0,
    frames: Annotated[int, "Frames in a batch, with lists of 20; chosen if 0"] = 0,
    paper: Annotated[bool, "Build Nie and Myers's engine in place of the default"] = False,
    fraction_bits: Annotated[int, "Bits below the point in the paper's words, 12 to 24"] = 16,
) -> PosteriorConfig | PaperPosteriorConfig:
    if paper:
        if lanes or units:
            raise InputError("the paper's engine has no choice of lanes or units")
        return paper_posterior.configure(
            target, dims=dims, components=components, fraction_bits=fraction_bits, batch=frames or 2
        )
    if fraction_bits != 16:
        raise InputError("fraction_bits applies to the paper's engine only")
    return plan_posterior(target, dims, components, lanes=lanes, units=units, frames=frames)


def component(config: PosteriorConfig | PaperPosteriorConfig) -> wiring.Component:
    if isinstance(config, PaperPosteriorConfig):
        return paper_posterior.component(config)
    return PosteriorEngine(config)


def random_model(components: int, dims: int, rng: np.random.Generator) -> FullGmm:
    """Overlapping Gaussians of mixed widths. The last is the first's twin, so that scores tie."""
    roots = np.eye(dims) + np.tril(rng.normal(0, 0.5 / np.sqrt(dims), (components, dims, dims)), -1)
    roots *= np.exp(
        rng.normal(0, 0.3, (components, 1, dims)) + rng.normal(0, 0.3, (components, 1, 1))
    )
    weights, means = (
        rng.dirichlet(np.ones(components)),
        rng.normal(0, 2 / np.sqrt(dims), (components, dims)),
    )
    order = np.append(np.arange(components - 1), 0)
    return FullGmm(weights[order], means[order], (roots.transpose(0, 2, 1) @ roots)[order])


def compare(
    port: Port,
    config: PosteriorConfig,
    model: FullGmm,
    frames: int,
    best: int,
    seed: int,
    for_links: bool = True,
) -> RunReport:
    """Run each kind of mode on random frames, a few at the ends of the range, in RTL and golden.

    The modes `for_links` are left out of a bundle's testbench, which has one image of DRAM.
    """
    rng, diagonal = np.random.default_rng(seed), model.to_diagonal()
    scale, prune = Scale.around(diagonal), pruning_gap(rng.choice([0, 0.025]), fmt.SOFTMAX)
    models = Models(
        quantise_diagonal(diagonal, scale), quantise_full(model, scale), prune, *model.means.shape
    )
    spread = rng.choice([1, 1e3], (frames, 1), p=[0.9, 0.1])
    near = model.means[rng.integers(model.components, size=frames)]
    features, _ = scale.features(near + spread * rng.normal(size=near.shape))
    lists = rng.integers(model.components, size=(frames, best))
    lists[np.arange(best) > rng.integers(-1, 2 * best, (frames, 1))] = -1

    screen = Mode.SCREEN if rng.random() < 0.5 else Mode(0)
    both, diagonal_only = Mode.SELECT | Mode.RESCORE, Mode.SELECT | Mode.SOFTMAX | screen
    modes = [both, Mode.RESCORE, Mode.SELECT, diagonal_only]
    if for_links:
        brief = Mode.STAGED | Mode.KEPT
        modes += [both | brief | Mode.CUTOFF, Mode.RESCORE | Mode.STAGED, diagonal_only | brief]
    report = RunReport("sim")
    rtl, golden = RtlEngine(models, port, config, report), GoldenEngine(models)
    for mode in modes:
        listed = None if Mode.SELECT in mode else lists
        given = (mode, features, min(best, model.components) if listed is None else best, listed)
        for tables in zip(rtl.run(*given).tables, golden.run(*given).tables, strict=True):
            require_equal(f"{mode.name} results", *tables)
        report.items += frames
    return report


def testbench(config: PosteriorConfig | PaperPosteriorConfig, conditions: Conditions) -> Outcome:
    """The largest model that the engine takes, and then a smaller one."""
    if isinstance(config, PaperPosteriorConfig):
        return paper_posterior.testbench(config, conditions)
    rng = np.random.default_rng(conditions.seed)
    port = SimulatedPort(PosteriorEngine(config), config, conditions)
    frames = min(2 * config.units + 1, config.batch_frames(USUAL_BEST))
    smaller = int(rng.integers(config.components)) + 1, int(rng.integers(config.dims)) + 1
    sizes = [(config.components, config.dims), smaller]
    best = 3 if conditions.brief else USUAL_BEST
    if conditions.brief:
        frames, sizes = min(frames, config.units + 1), [(min(config.components, 5), config.dims)]
    options = conditions.seed, not conditions.brief
    try:
        reports = [
            compare(port, config, random_model(k, dims, rng), frames, best, *options)
            for k, dims in sizes
        ]
    finally:
        port.close()
    return Outcome(sum(r.items for r in reports), "frames", sum(r.cycles or 0 for r in reports))


def selftest(port: Port, config: PosteriorConfig) -> Outcome:
    """A model of a few kilobytes, and a frame or two for every unit."""
    sizes = min(config.components, 8), config.dims
    frames = min(config.units + 1, config.batch_frames(4))
    report = compare(port, config, random_model(*sizes, np.random.default_rng(0)), frames, 4, 0)
    return Outcome(report.items, "frames", report.cycles or 0)


def restore(fields: Mapping[str, int]) -> PosteriorConfig | PaperPosteriorConfig:
    return (PosteriorConfig if "units" in fields else PaperPosteriorConfig)(**fields)


DESIGN = Design(
    "posterior",
    "Kaldi's Gaussian selection and posteriors",
    configure,
    component,
    testbench,
    kit,
    read_model=read_mixture,
    sizes=lambda model: {"dims": model.dims, "components": model.components},
    for_board=lambda config: isinstance(config, PosteriorConfig),
    expected_rate=expected_rate,
    resources=lambda config, part: (
        config.resources if isinstance(config, PosteriorConfig) else None
    ),
    restore=restore,
    selftest=selftest,
)
