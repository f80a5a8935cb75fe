"""Bit-exact model of the datapath of Guo, Fu and Luk."""

import numpy as np

from gmmhw.config.em import formats
from gmmhw.golden.arith import Ints, log2
from gmmhw.golden.em import lanes
from gmmhw.golden.em.records import Parameters, Verdicts


def pdf(u: Ints) -> Ints:
    """Eq. 33."""
    starts, slopes, intercepts = np.array(formats.PDF_SEGMENTS).T
    size = np.minimum(np.abs(u), formats.PDF_CLAMP)
    segment = (size >= starts[1]).astype(np.intp) + (size >= starts[2])
    return intercepts[segment] - (slopes[segment] * size >> formats.SIGMA_BITS)


def raw(x: Ints) -> Ints:
    """The values that the paper's moments are taken of."""
    return x >> formats.INPUT_BITS + formats.CENTRE_FRACTION_BITS - formats.PAPER_INPUT_BITS


def evaluate(x: Ints, parameters: Parameters) -> tuple[Ints, Verdicts]:
    """Responsibilities (components, rows), and verdicts that flag the rows which underflow."""
    densities = np.empty((parameters.components, x.shape[1]), np.int64)
    for k, product in enumerate(parameters.constant):
        u = lanes.standardised(lanes.differences(x, parameters, [k])[0], parameters, [k])
        for dim, phi in enumerate(pdf(u)):
            product = product * phi >> formats.PDF_FRACTION_BITS - formats.product_shift(dim)
        densities[k] = product
    total = densities.sum(axis=0)
    divisor = np.maximum(total, 1)
    one = formats.PAPER_DENSITY_FRACTION_BITS << formats.LOG.fraction_bits
    r = (densities << formats.RESPONSIBILITY_FRACTION_BITS) // divisor
    return r, Verdicts(one - log2(divisor, formats.LOG), total == 0)
