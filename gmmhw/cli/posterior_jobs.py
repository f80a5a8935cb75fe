"""The loop that the posterior engine's commands share: archives in, archives out."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click
import numpy as np

from gmmhw.arrays import Floats
from gmmhw.blocks.heap.config import MAX_BEST
from gmmhw.cli.kaldi import log_summary
from gmmhw.cli.options import finish_run
from gmmhw.errors import InputError
from gmmhw.formats.kaldi.archives import read_features, read_selected_features
from gmmhw.formats.kaldi.groups import Group, in_groups
from gmmhw.formats.kaldi.writers import TableWriter, open_writer
from gmmhw.formats.saved import read_mixture
from gmmhw.mixtures import DiagonalGmm, FullGmm
from gmmhw.posterior.host.device import PosteriorDevice, Posteriors, Scored
from gmmhw.posterior.model import exact
from gmmhw.posterior.model.audit import Audit
from gmmhw.posterior.open import open_posterior
from gmmhw.posterior.paper.host import FrameOverflow
from gmmhw.progress import log

Step = Callable[[PosteriorDevice, Group, TableWriter, Audit | None], Floats]
"""Evaluates a group of utterances and writes their entries. Returns each frame's log-likelihood."""


def read_diagonal(name: str, otherwise: str) -> DiagonalGmm:
    """The model in a file, which must be diagonal. `otherwise` says what to do if it is not."""
    model = read_mixture(name)
    if isinstance(model, FullGmm):
        raise InputError(
            f"{name}: this is a full-covariance model, and a diagonal one is needed; {otherwise}"
        )
    return model


def run_job(
    step: Step,
    model: DiagonalGmm | FullGmm,
    *,
    features: str,
    output: str,
    gselect: str | None = None,
    write_likes: str | None = None,
    n: int | None = None,
    verify: bool,
    report: Path | None,
    **options: Any,
) -> None:
    """Take `step` over an archive. `n` is for selecting, and `gselect` gives ready lists."""
    count, total = 0, 0.0
    with ExitStack() as stack:
        writer = stack.enter_context(open_writer(output))
        likes = stack.enter_context(open_writer(write_likes)) if write_likes else None
        device = stack.enter_context(open_posterior(model, n=n, **options))
        audit = device.audit(selection=n is not None, posteriors=step is write_posteriors)
        utterances = (
            read_selected_features(
                features, gselect, dims=model.dims, components=model.components, longest=MAX_BEST
            )
            if gselect is not None
            else read_features(features, model.dims)
        )
        for group in stack.enter_context(closing(in_groups(utterances, features))):
            try:
                totals = step(device, group, writer, audit if verify else None)
            except FrameOverflow as error:
                raise InputError(f"{features}: {group.locate(error.frame)} {error.fault}") from None
            if likes:
                for key, own in group.split(totals):
                    likes.write_number(key, own.sum())
            count, total = count + len(group.keys), total + totals.sum()
    log_summary(count, device.report.items, total)
    finish_run(device.report, report)
    if verify:
        click.echo(audit, err=True)


def write_selections(
    device: PosteriorDevice, group: Group, writer: TableWriter, audit: Audit | None
) -> Floats:
    indices, likelihoods = device.select(group.frames)
    if audit:
        audit.add(group.frames, indices, likelihoods, likelihoods)
    for key, own in group.split(indices):
        writer.write_selection(key, own)
    return exact.log_sums(likelihoods)


def write_posteriors(
    device: PosteriorDevice, group: Group, writer: TableWriter, audit: Audit | None
) -> Floats:
    if group.selection is None and not audit:
        found = device.posteriors(group.frames)
    else:
        found = Posteriors.of(_scored(device, group, audit))
    for key, indices, posteriors in group.split(found.indices, found.posteriors):
        writer.write_posteriors(key, indices, posteriors)
    return found.totals


def _scored(device: PosteriorDevice, group: Group, audit: Audit | None) -> Scored:
    if group.selection is None:
        scored = device.extract(group.frames)
    else:
        lists = group.selection.astype(np.int64)
        scored = Scored(lists, *device.rescore(group.frames, lists))
    if audit:
        audit.add(group.frames, *scored)
    return scored


def write_frame_likes(
    model: DiagonalGmm | FullGmm,
    average: bool,
    device: PosteriorDevice,
    group: Group,
    writer: TableWriter,
    audit: Audit | None,
) -> Floats:
    x, lists = group.frames.astype(np.float64), group.selection
    totals = device.totals(x) if lists is None else exact.log_sums(device.rescore(x, lists)[1])
    if audit and lists is not None:
        audit.add_totals(totals, exact.log_sums(exact.rescore(model, x, lists.astype(np.int64))))
    elif audit and isinstance(model, DiagonalGmm):
        audit.add_totals(totals, exact.totals(model, x))
    for key, own in group.split(totals):
        if not average:
            writer.write_vector(key, own)
        elif len(own):
            writer.write_number(key, own.mean())
        else:
            log.warning("skipped utterance %s: it has no frames to average", key)
    return totals
