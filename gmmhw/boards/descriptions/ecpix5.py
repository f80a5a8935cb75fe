"""LambdaConcept's ECPIX-5."""

from gmmhw.boards.board import Board, Dram
from gmmhw.boards.protocol import Buffers
from gmmhw.families.targets import Resources

BOARDS = [
    Board(
        name="ecpix5-85f",
        platform="amaranth_boards.ecpix5:ECPIX585Platform",
        part="LFE5U-85F-8",
        system_mhz=75,
        engine_mhz=190,
        design_mhz={"em": 200},
        dram=Dram("ddr3", "MT41K256M16", size=512 << 20, read_mb_per_s=557, refresh_ns=260),
        buffers=Buffers(udp=512, data=2048, results=2048),
        lights={
            "running": "rgb_led#0.g",
            "memory": "rgb_led#1.g",
            "leased": "rgb_led#2.b",
            "busy": "rgb_led#3.r",
        },
        loader="ecpix5",
        shell=Resources(luts=12_500, brams=12),
        dram_columns=16,
        rgmii_rx_delay_ns=0,
        # These pins are also the PHY's straps: RGMII, advertising every speed.
        pin_attributes={"eth_rgmii.rx_data": {"PULLMODE": "UP"}},
    )
]
