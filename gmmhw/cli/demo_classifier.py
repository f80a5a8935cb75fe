"""The classifier's part of `gmmhw demo`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from gmmhw.arrays import Flags, Ints
from gmmhw.classifier.design import figures
from gmmhw.classifier.estimator import Classifier
from gmmhw.classifier.host.stimulus import EXAMPLE_INPUT_BITS, draw, example_model
from gmmhw.files import replacing
from gmmhw.flow.design import require_equal

_SHOTS, _DOTS = 30_000, 2_000
_REACH, _PIXELS = 4096, 512  # the picture spans this many input steps each way
_COLOURS = np.array([to_rgb(name) for name in ("C0", "C1", "C2")])
_TINT = 0.3
_OUTLIER_COLOUR = (0.93, 0.93, 0.93)


def _draw_regions(labels: Ints, outliers: Flags, shots: Ints, states: Ints, path: Path) -> None:
    tints = 1 - _TINT * (1 - _COLOURS)
    image = np.where(outliers[:, None], _OUTLIER_COLOUR, tints[labels])
    figure = Figure((6.4, 6), layout="constrained")
    axes = figure.subplots()
    axes.imshow(image.reshape(_PIXELS, _PIXELS, 3), origin="lower", extent=(-_REACH, _REACH) * 2)
    axes.scatter(shots[:, 0], shots[:, 1], s=3, c=_COLOURS[states], linewidths=0)
    axes.set(title="What the core answers, in simulated RTL", xlabel="I", ylabel="Q")
    keys = [Patch(color=tint, label=f"label {k}") for k, tint in enumerate(tints)]
    axes.legend(handles=[*keys, Patch(color=_OUTLIER_COLOUR, label="outlier")], framealpha=1)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=100)


def run(folder: Path) -> Iterator[str]:
    shots, states = draw(example_model(), _SHOTS, np.random.default_rng(0))
    yield (f"Classifier: scikit-learn's QDA of {_SHOTS:,} made-up shots of a three-level qubit")
    model = QuadraticDiscriminantAnalysis().fit(shots, states)
    golden = Classifier(model, input_bits=EXAMPLE_INPUT_BITS, device="golden")
    rtl = Classifier(model, input_bits=EXAMPLE_INPUT_BITS, device="sim", interval=1)
    steps = np.arange(-_REACH, _REACH, 2 * _REACH // _PIXELS)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    labels, outliers = rtl.predict(grid), rtl.is_outlier(grid)
    require_equal("labels", labels, golden.predict(grid))
    require_equal("outliers", outliers, golden.is_outlier(grid))
    yield (
        f"  {len(grid):,} samples in {rtl.report_.cycles:,} cycles of simulated RTL, each labelled "
        f"{figures(rtl.config())['latency_cycles']} cycles after it came.\n"
        f"  The result equals the golden model's, bit for bit.\n  {golden.verify(shots)}"
    )
    picture, bundle = folder / "demo-classifier.png", folder / "demo-classifier"
    _draw_regions(labels.astype(np.int64), outliers, shots[:_DOTS], states[:_DOTS], picture)
    rtl.verilog(bundle)
    yield (f"  Wrote {picture}, and that core's Verilog to {bundle}")
