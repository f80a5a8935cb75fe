"""The EM engine as a design."""

from typing import Annotated, Literal

from gmmhw.em.bundle.kit import kit
from gmmhw.em.config.engine import EmConfig
from gmmhw.em.config.resources import estimate
from gmmhw.em.config.sizing import plan
from gmmhw.em.gateware.engine import EmEngine
from gmmhw.em.rate import expected_rate
from gmmhw.em.testbench import selftest, testbench
from gmmhw.families.targets import Target
from gmmhw.flow.design import Design
from gmmhw.formats.saved import read_mixture
from gmmhw.mixtures import DiagonalGmm, FullGmm


def configure(
    target: Target | None,
    model: DiagonalGmm | FullGmm | None = None,
    *,
    dims: Annotated[int, "The most columns that a row may have."] = 6,
    components: Annotated[int, "The most components that a model may have."] = 6,
    covariance: Annotated[
        Literal["diag", "full", "tied", "spherical"],
        "The kind of model. One engine serves diag and spherical, and another full and tied.",
    ] = "diag",
    rows: Annotated[
        int | None, "The rows worked on side by side, 1 to 8. By default, as many as fit the part."
    ] = None,
    folded: Annotated[
        bool, "Step through the model with a few multipliers, even if it would fit unfolded."
    ] = False,
    sparse: Annotated[
        bool,
        "Step through 9 dimensions at once, and skip the components that no row has.",
    ] = False,
    weighted: Annotated[bool, "Take a sample weight with each row."] = False,
    streaming: Annotated[bool, "Let sums be read and parameters loaded while rows flow."] = False,
    models: Annotated[
        int | None, "The models that share a pass over a board's DRAM. By default 8, if they fit."
    ] = None,
    paper: Annotated[bool, "The datapath as Guo, Fu and Luk published it."] = False,
) -> EmConfig:
    return plan(
        target,
        dims,
        components,
        paper=paper,
        rows=rows,
        folded=folded,
        sparse=sparse or (None if target and not folded else False),
        full=covariance in ("full", "tied"),
        weighted=weighted,
        streaming=streaming,
        models=models,
        exact=model is not None,
    )


def _sizes(model: DiagonalGmm | FullGmm) -> dict[str, int | str]:
    covariance = "full" if isinstance(model, FullGmm) else "diag"
    return {"dims": model.dims, "components": model.components, "covariance": covariance}


DESIGN = Design(
    "em",
    "The EM statistics engine.",
    configure,
    EmEngine,
    testbench,
    kit,
    read_model=read_mixture,
    sizes=_sizes,
    for_board=lambda config: True,
    expected_rate=expected_rate,
    resources=lambda config, part: estimate(config),
    restore=lambda fields: EmConfig(**fields),
    selftest=selftest,
)
