from pathlib import Path
from typing import Any

import click

from gmmhw.cli.options import chosen, design_command, output_folder


@design_command("build")
@output_folder
@click.option("--seed", type=click.IntRange(1, 2**31 - 1), default=1, help="The placer's seed.")
def command(output: Path | None, seed: int, **design: Any) -> None:
    """Synthesise, place and route DESIGN, and write report.json."""
    from gmmhw.errors import InputError
    from gmmhw.flow.core import build_core

    choice = chosen(**design)
    if choice.target is None:
        raise InputError("say what to build for, such as --part LFE5U-85F-8")
    folder = output or Path("build", choice.name)
    component = choice.design.component(choice.config)
    report = build_core(component, choice.name, choice.config, choice.target.part, folder, seed)
    click.echo(f"{report}\nWrote {folder / 'report.json'}")
