"""Turns a component into RTLIL, or into portable Verilog."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from amaranth import Const, Value
from amaranth.back import rtlil
from amaranth.lib import wiring

from gmmhw.flow.tools import yosys


def ports(component: wiring.Component) -> dict[str, tuple[Any, wiring.Flow]]:
    """Each port's signal and direction, by flat name. A constant handshake is no port."""
    return {
        "_".join(map(str, path)): (Value.cast(value), member.flow)
        for path, member, value in component.signature.flatten(component)
        if not isinstance(value, Const) and len(Value.cast(value))
    }


def to_rtlil(component: wiring.Component, name: str = "top", platform: Any = None) -> str:
    from amaranth.hdl._ir import PortDirection

    directions = {wiring.In: PortDirection.Input, wiring.Out: PortDirection.Output}
    named = {port: (value, directions[flow]) for port, (value, flow) in ports(component).items()}
    return rtlil.convert(component, name, platform, ports=named, emit_src=False)


def to_verilog(component: wiring.Component, name: str) -> str:
    """One flat module with no vendor primitive, and the same text on every run."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "design.il").write_text(to_rtlil(component, name), encoding="utf-8")
        # `proc` in full leaves continuous assignments, which no simulator starts at X.
        script = [
            "read_rtlil design.il",
            "proc -norom",
            "flatten -noscopeinfo",
            "hierarchy -auto-top",
        ]
        script += [
            "opt_clean",
            "opt -nodffe -nosdff -purge",
            "wreduce",
            "opt_clean -purge",
            "memory_collect",
        ]
        yosys([*script, "write_verilog -noattr design.v"], folder)
        return (folder / "design.v").read_text(encoding="utf-8")
