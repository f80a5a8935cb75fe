from pathlib import Path
from typing import Any

import click

from gmmhw.cli.options import chosen, design_command, output_folder


@design_command("verilog")
@output_folder
def command(output: Path | None, **design: Any) -> None:
    """Write DESIGN as portable Verilog."""
    from gmmhw.files import write_text
    from gmmhw.flow.netlist import to_verilog

    choice = chosen(**design)
    name = f"gmmhw_{choice.name.replace('-', '_')}"
    text = to_verilog(choice.design.component(choice.config), name)
    folder = output or Path("build", choice.name)
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / f"{name}.v", text)
    click.echo(f"Wrote {folder / f'{name}.v'}")
