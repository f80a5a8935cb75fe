from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gmmhw.cli.options import OutputFolder

if TYPE_CHECKING:
    import numpy as np

_COMPONENTS = 6


def _train(photo: "np.ndarray", folder: Path) -> Iterator[str]:
    from gmmhw.cli.pictures import draw_segmentation
    from gmmhw.em.config.sizing import plan
    from gmmhw.em.design import DESIGN
    from gmmhw.em.estimator import GaussianMixture
    from gmmhw.families.targets import DEFAULT_PART, Target
    from gmmhw.flow.bundle.bundle import Bundle
    from gmmhw.flow.design import require_equal

    pixels = photo.reshape(-1, 3)
    yield (f"EM engine: {_COMPONENTS} components on the {len(pixels):,} pixels of a photo")
    part = DEFAULT_PART.name
    rtl = GaussianMixture(_COMPONENTS, random_state=0, device="sim", part=part).fit(pixels)
    golden = GaussianMixture(_COMPONENTS, random_state=0, device="golden").fit(pixels)
    for name in ("weights_", "means_", "covariances_", "lower_bounds_"):
        require_equal(name, getattr(rtl, name), getattr(golden, name))
    report = rtl.report_
    yield (
        f"  {rtl.n_iter_} iterations in simulated RTL: {report.items:,} rows in {report.cycles:,} "
        f"cycles, {report.host_items:,} of them on the host.\n"
        f"  The result equals the golden model's, bit for bit.\n  {rtl.verify(pixels)}"
    )
    draw_segmentation(rtl, photo, rtl.predict(pixels), folder / "demo.png")
    config = plan(Target(DEFAULT_PART), pixels.shape[1], _COMPONENTS)
    Bundle(DESIGN, config).write(folder / "demo-em", rtl.model_)
    yield (f"  Wrote {folder / 'demo.png'}, and that core's Verilog to {folder / 'demo-em'}")


@click.command("demo")
@click.option(
    "-o",
    "--output",
    type=OutputFolder(),
    default="build",
    show_default=True,
    help="The folder for the pictures and the Verilog.",
)
def command(output: Path) -> None:
    """Run each engine in simulated RTL, hold it against its model, and draw the results."""
    from sklearn.datasets import load_sample_image

    from gmmhw.cli import demo_classifier, demo_posterior

    output.mkdir(parents=True, exist_ok=True)
    photo = load_sample_image("china.jpg")
    parts = demo_classifier.run(output), _train(photo, output), demo_posterior.run(photo)
    # Most of their time is the compiler's and the simulators', which threads can share out.
    with ThreadPoolExecutor() as pool:
        for told in pool.map("\n".join, parts):
            click.echo(told)
