"""`evofeatures regions`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evofeatures._cli.options import ModelFile, Resize
from evofeatures._cli.output import note


def regions(
    model_file: ModelFile,
    image: Annotated[Path, Argument(metavar="IMAGE", help="The image to draw on.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf to write.")
    ] = Path("regions.png"),
    resize: Resize = None,
) -> None:
    """Draw an image classifier's regions over an image."""
    from evofeatures import load, plots
    from evofeatures._cli.images import load_like_training
    from evofeatures._cli.training import check_output
    from evofeatures._core.files import replacing
    from evofeatures._report.figures import off_screen

    check_output(output, model_file, image)
    model = load(model_file)
    if not hasattr(model, "regions_"):
        raise ValueError(f"{model_file} holds a {type(model).__name__}, which has no regions.")
    ax = off_screen((7, 7))
    plots.regions(model, load_like_training(model, image, resize), ax)
    with replacing(output) as file:
        ax.figure.savefig(file, format=output.suffix[1:] or "png", bbox_inches="tight")
    note(f"Wrote {output}.")
