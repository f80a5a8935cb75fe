"""Every block and engine, at sizes that event-driven simulators get through quickly."""

import pytest

from gmmhw.config.em.engine import EmConfig
from gmmhw.config.posterior.blocks import DotConfig, HeapConfig, SoftmaxConfig
from gmmhw.config.posterior.engine import PosteriorConfig
from gmmhw.config.posterior.paper import PaperPosteriorConfig
from gmmhw.designs.bundles.bundle import Bundle
from gmmhw.designs.dram_reader import DramReaderConfig
from gmmhw.designs.em_stats import StatsConfig
from gmmhw.designs.pdf import PdfConfig

CORES = {
    "pdf": ("pdf", PdfConfig()),
    "dot": ("dot", DotConfig(5, 18, 0, 8)),
    "heap": ("heap", HeapConfig(7, 32, 12, 16)),
    "reader": ("dram-reader", DramReaderConfig(128, 64)),
    "softmax": ("softmax", SoftmaxConfig(5, 32, 16)),
    "stats": ("em-stats", StatsConfig(2)),
    "em": ("em", EmConfig(2, 3, rows=2)),
    "folded": ("em", EmConfig(7, 12, rows=3, steps=24, memory_bits=32)),
    "paper_em": ("em", EmConfig(4, 2, paper=True, memory_bits=32)),
    "posterior": ("posterior", PosteriorConfig(14, 150, 4, 3, 20, 256)),
    "paper_posterior": ("posterior", PaperPosteriorConfig(17, 70)),
}
# The engines again, small enough to simulate gate by gate.
TINY = {
    "tiny_em": ("em", EmConfig(1, 2)),
    "tiny_folded": ("em", EmConfig(3, 13, steps=16, memory_bits=32)),
    "tiny_paper_em": ("em", EmConfig(1, 2, paper=True)),
    "tiny_posterior": ("posterior", PosteriorConfig(2, 4, 2, 1, 2, 64)),
    "tiny_paper_posterior": ("posterior", PaperPosteriorConfig(1, 2, batch=1)),
}


def bundle(key):
    return Bundle(*(CORES | TINY)[key], prefix=key)


def every_core(*slow):
    return [pytest.param(key, marks=[pytest.mark.slow] * (key in slow)) for key in CORES]
