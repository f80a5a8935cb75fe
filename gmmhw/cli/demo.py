from pathlib import Path
from typing import Any

import click

_COMPONENTS = 6


def _train(photo: Any, folder: Path) -> None:
    from gmmhw.cli.pictures import draw_segmentation
    from gmmhw.config.em.sizing import plan
    from gmmhw.config.targets import DEFAULT_PART, Target
    from gmmhw.designs.base import require_equal
    from gmmhw.files import write_text
    from gmmhw.flow.netlist import to_verilog
    from gmmhw.gateware.em.engine import EmEngine
    from gmmhw.mixture import GaussianMixture

    pixels = photo.reshape(-1, 3)
    click.echo(f"EM engine: {_COMPONENTS} components on the {len(pixels):,} pixels of a photo")
    rtl, golden = (
        GaussianMixture(_COMPONENTS, random_state=0, device=device).fit(pixels)
        for device in ("sim", "golden")
    )
    for name in ("weights_", "means_", "covariances_", "lower_bounds_"):
        require_equal(name, getattr(rtl, name), getattr(golden, name))
    report = rtl.report_
    click.echo(
        f"  {rtl.n_iter_} iterations in simulated RTL: {report.items:,} rows in {report.cycles:,} "
        f"cycles, {report.host_items:,} of them on the host.\n"
        f"  The result equals the golden model's, bit for bit.\n  {rtl.verify(pixels)}"
    )
    draw_segmentation(rtl, photo, rtl.predict(pixels), folder / "demo.png")
    engine = EmEngine(plan(Target(DEFAULT_PART), pixels.shape[1], _COMPONENTS))
    write_text(folder / "gmmhw_em.v", to_verilog(engine, "gmmhw_em"))
    click.echo(f"  Wrote {folder / 'demo.png'} and {folder / 'gmmhw_em.v'}")


@click.command("demo")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="build",
    show_default=True,
    help="The folder for the picture and the Verilog.",
)
def command(output: Path) -> None:
    """Run both engines in simulated RTL on a photo, and hold them against their models."""
    from sklearn.datasets import load_sample_image

    from gmmhw.cli import demo_posterior

    output.mkdir(parents=True, exist_ok=True)
    photo = load_sample_image("china.jpg")
    _train(photo, output)
    demo_posterior.run(photo)
