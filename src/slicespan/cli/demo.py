"""slicespan demo"""

from pathlib import Path

import click

import slicespan

from . import flags


@click.command()
@click.option(
    "-o",
    "--output",
    type=flags.PATH,
    default="slicespan-demo.png",
    show_default=True,
    help="Where to save the plot.",
)
def demo(output: Path) -> None:
    """Compare SIR with Student SIR on simulated heavy-tailed data."""
    click.echo(slicespan.demo(output))
    click.echo(f"\nSaved the plot as {output}. Next: slicespan fit YOUR_FILE --target COLUMN")
