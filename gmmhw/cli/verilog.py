from pathlib import Path
from typing import Any

import click

from gmmhw.cli.options import chosen, design_command, output_folder


def _read(path: str) -> Any:
    from gmmhw.formats.kaldi.models import read_gmm
    from gmmhw.formats.saved import is_saved_model, read_model

    return read_model(path).model if is_saved_model(path) else read_gmm(path)


@design_command("verilog")
@output_folder
@click.option(
    "--name",
    default="gmmhw",
    show_default=True,
    metavar="PREFIX",
    help="The module and its files are called PREFIX_DESIGN.",
)
@click.option(
    "--model",
    metavar="FILE",
    help="Also write this model's memory image and scaling. It gives the default sizes.",
)
def command(
    output: Path | None, name: str, model: str | None, extra: tuple[str, ...], **design: Any
) -> None:
    """Write DESIGN as portable Verilog with AXI ports, a data sheet and a testbench."""
    from gmmhw.designs.bundles.bundle import Bundle
    from gmmhw.designs.catalogue import read_source

    mixture = None if model is None else _read(model)
    kind, settled = read_source(design["design"])
    if mixture and kind in ("em", "posterior"):
        sizes = {"dims": mixture.dims, "components": mixture.components}
        extra = (*(f"--{key}={size}" for key, size in sizes.items() if key not in settled), *extra)
    choice = chosen(extra=extra, **design)
    folder = output or Path("build", choice.name)
    bundle = Bundle(choice.name, choice.config, name)
    files = bundle.write(folder, mixture)
    click.echo(f"Wrote {len(files)} files to {folder}. Start with {bundle.name}.md.")
