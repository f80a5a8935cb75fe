"""Every block and engine, at sizes that event-driven simulators get through quickly."""

from gmmhw.blocks.dot.config import DotConfig
from gmmhw.blocks.heap.config import HeapConfig
from gmmhw.blocks.pdf.config import PdfConfig
from gmmhw.blocks.reader.config import DramReaderConfig
from gmmhw.blocks.softmax.config import SoftmaxConfig
from gmmhw.catalogue import find_design
from gmmhw.em.config.engine import EmConfig, SparseConfig
from gmmhw.em.stats_design import StatsConfig
from gmmhw.flow.bundle.bundle import Bundle
from gmmhw.posterior.config.engine import PosteriorConfig
from gmmhw.posterior.paper.config import PaperPosteriorConfig

CORES = {
    "pdf": ("pdf", PdfConfig()),
    "dot": ("dot", DotConfig(5, 18, 0, 8)),
    "heap": ("heap", HeapConfig(7, 32, 12, 16)),
    "reader": ("dram-reader", DramReaderConfig(128, 64)),
    "softmax": ("softmax", SoftmaxConfig(5, 32, 16)),
    "stats": ("em-stats", StatsConfig(2)),
    "em": ("em", EmConfig(2, 3, rows=2)),
    "folded": ("em", EmConfig(7, 12, rows=3, steps=24, memory_bits=32)),
    "sparse": ("em", SparseConfig(7, 12, rows=2, steps=24, chunk_dims=4)),
    "paper_em": ("em", EmConfig(4, 2, paper=True, memory_bits=32)),
    "posterior": ("posterior", PosteriorConfig(14, 150, 4, 3, 20, 256)),
    "paper_posterior": ("posterior", PaperPosteriorConfig(17, 70)),
}
# The engines again, small enough to simulate gate by gate.
TINY = {
    "tiny_em": ("em", EmConfig(1, 2)),
    "tiny_folded": ("em", EmConfig(3, 13, steps=16, memory_bits=32)),
    "tiny_posterior": ("posterior", PosteriorConfig(2, 4, 2, 1, 2, 64)),
}
# The C routine's tests need these too.
FOR_C = {
    "live": ("em", EmConfig(2, 3, full=True, weighted=True, streaming=True)),
    "folded_full": ("em", EmConfig(11, 3, rows=2, steps=72, full=True, weighted=True)),
}


def bundle(key):
    name, config = (CORES | TINY | FOR_C)[key]
    return Bundle(find_design(name), config, prefix=key)
