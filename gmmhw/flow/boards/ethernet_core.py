"""LiteEth's RGMII PHY and UDP stack, with one port that speaks whole words."""

from typing import Any

import migen
from amaranth import ClockSignal, Instance, ResetSignal
from liteeth.common import convert_ip, eth_udp_user_description
from liteeth.core import LiteEthUDPIPCore
from liteeth.phy.ecp5rgmii import LiteEthPHYRGMII
from litex.soc.interconnect.packet import PacketFIFO

from gmmhw.config.protocol import UDP_PORT
from gmmhw.flow.boards.core import Core, CoreBuilder


def mac_address(ip: str) -> int:
    """A locally administered address that differs wherever the IP address does."""
    return 0x02_47 << 32 | convert_ip(ip)


def ethernet_core(ip: str, system_mhz: float, rx_delay_ns: float) -> Core:
    top = CoreBuilder()
    top.domain("sys")
    phy = LiteEthPHYRGMII(
        top.pads(rx=1, tx=1),
        top.pads(rst_n=1, rx_ctl=1, rx_data=4, tx_ctl=1, tx_data=4),
        rx_delay=rx_delay_ns * 1e-9,
        with_inband_status=False,
    )
    stack = LiteEthUDPIPCore(
        phy,
        mac_address(ip),
        ip,
        int(system_mhz * 1e6),
        dw=32,
        with_ip_broadcast=False,
        icmp_fifo_depth=32,
    )
    port = stack.udp.crossbar.get_port(UDP_PORT, dw=32)
    # The MAC cannot wait in mid-frame, and a reply may come with gaps.
    outgoing = PacketFIFO(
        eth_udp_user_description(32), payload_depth=512, param_depth=7, buffered=True
    )
    top.submodules += phy, stack, outgoing
    top.comb += outgoing.source.connect(port.sink)

    rx, tx = port.source, outgoing.sink
    top.comb += rx.ready.eq(1)  # a stalled MAC would drop bytes anyway, and ARP with them
    received = {
        "valid": rx.valid,
        "data": rx.data,
        "last": rx.last,
        "peer": migen.Cat(rx.src_port, rx.ip_address),
    }
    for name, value in received.items():
        top.expose(**{f"rx_{name}": migen.Signal(len(value), reset_less=True)})
        top.sync += top.ports[f"rx_{name}"].eq(value)

    top.input("tx_valid", tx.valid)
    top.input("tx_data", tx.data)
    top.input("tx_last", tx.last)
    top.input("tx_peer", migen.Cat(tx.dst_port, tx.ip_address))
    top.input("tx_words", tx.length[2:11])
    top.output("tx_ready", tx.ready)
    top.comb += [tx.src_port.eq(UDP_PORT), tx.last_be.eq(tx.last << 3)]
    return top.generate("gmmhw_ethernet")


def ethernet_instance(core: Core, link: Any, **pads: Any) -> Instance:
    """The core in domain `sync`, joined to a shell's `udp` port."""
    return core.instance(
        sys_clk=ClockSignal(),
        sys_rst=ResetSignal(),
        rx_valid=link.rx.valid,
        rx_data=link.rx.payload.data,
        rx_last=link.rx.payload.last,
        rx_peer=link.rx_peer,
        tx_valid=link.tx.valid,
        tx_ready=link.tx.ready,
        tx_data=link.tx.payload.data,
        tx_last=link.tx.payload.last,
        tx_peer=link.tx_peer,
        tx_words=link.tx_words,
        **{f"pad_{name}": pad for name, pad in pads.items()},
    )
