"""What the commands that stand in for Kaldi's programs share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from gmmhw.cli.options import refuse_overwriting, run_options

_LOGGING_OPTIONS = ("--print-args", "--verbose")
_BOOLEAN_OPTIONS = ("--binary", "--print-args")


class _KaldiCommand(click.Command):
    """Reads options as Kaldi does: `_` is `-`, and a Boolean option on its own is true."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = {name for param in self.get_params(ctx) for name in param.opts}
        words = list(args)
        for i, word in enumerate(args[: args.index("--") if "--" in args else None]):
            if word.startswith("--"):
                name, equals, value = word.partition("=")
                name = name.replace("_", "-")
                if name not in known:
                    raise click.UsageError(f"the option {name} is not supported", ctx)
                words[i] = name + (equals + value or "=true" * (name in _BOOLEAN_OPTIONS))
        return super().parse_args(ctx, words)

    def invoke(self, ctx: click.Context) -> Any:
        inputs, outputs = (
            [file for name in names for file in _files(str(ctx.params.get(name) or ""))]
            for names in (("model", "features", "gselect"), ("output", "write_likes", "report"))
        )
        refuse_overwriting(inputs, map(Path, outputs))
        # Recipes run a job on every core, where BLAS threads only spin against each other.
        import numpy  # noqa: F401 - loads the library that is to be limited
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):
            return super().invoke(ctx)


def _files(name: str) -> list[str]:
    """The ordinary files in a Kaldi file name or table specifier."""
    prefix, colon, rest = name.partition(":")
    kinds = {"ark", "scp"}.intersection(prefix.split(",") if colon else ())
    names = rest.split(",", len(kinds) - 1) if kinds else [name]
    return [name for name in names if name not in ("", "-") and "|" not in name]


def kaldi_command(name: str, *arguments: str) -> Callable[[Any], click.Command]:
    """Make a command with the positional `arguments` and the options of every run."""

    def make(function: Any) -> click.Command:
        function = run_options(function)
        function = click.option(
            "--verify", is_flag=True, help="Also work in float64, and report the difference."
        )(function)
        for option in _LOGGING_OPTIONS:  # recipes pass them, and they change no result
            function = click.option(option, hidden=True, expose_value=False)(function)
        for argument in reversed(arguments):
            function = click.argument(argument)(function)
        return click.command(name, cls=_KaldiCommand)(function)

    return make


def n_option(default: int) -> Callable[[Any], Any]:
    return click.option(
        "--n", default=default, show_default=True, help="Gaussians to keep per frame, up to 64."
    )


def min_post_option(default: float) -> Callable[[Any], Any]:
    return click.option(
        "--min-post",
        default=default,
        show_default=True,
        help="Drop posteriors below this, and renormalise the rest.",
    )


write_likes_option = click.option(
    "--write-likes",
    metavar="WSPECIFIER",
    help="Write each utterance's total log-likelihood over its selected Gaussians.",
)


def log_summary(utterances: int, frames: int, log_likelihood: float) -> None:
    click.echo(
        f"Done {utterances:,} utterances; the average log-likelihood is "
        f"{log_likelihood / max(frames, 1):.4f} over {frames:,} frames.",
        err=True,
    )
