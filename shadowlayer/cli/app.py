"""The commands and their options. Each imports its work when it runs, so that `--help` is instant."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from shadowlayer.cli import training
from shadowlayer.cli.console import FAILED, errors_as_one_line, progress_bar, say
from shadowlayer.cli.options import Bundle, DepthAxis, OutputDir, Scanner, Spacing
from shadowlayer.errors import OptionError
from shadowlayer.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Inputs = Annotated[
    list[Path],
    typer.Argument(
        metavar="INPUT", readable=False, help="DICOM, NRRD, NIfTI, MetaImage, PNG, JPEG or TIFF files, or folders."
    ),
]
Device = Annotated[str, typer.Option(metavar="cpu|gpu", help="Run the networks on the CPU or on an NVIDIA GPU.")]
_DEMO_SEED = 2005
_DEMO_SHAPE = (154, 340, 432)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"shadowlayer {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the tissue layers in automated whole-breast ultrasound, and measure breast density.

    To try it without a scan of your own, run `shadowlayer demo`.
    """
    # A virtual machine fetches each huge page from its host, which can double the time of reading a volume.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows encodes redirected output in a code page, which lacks the letters of many file names.
        sys.stdout.reconfigure(errors="backslashreplace")


@app.command()
def parse(
    inputs: Inputs,
    output: OutputDir,
    spacing: Spacing = None,
    scanner: Scanner = None,
    depth_axis: DepthAxis = None,
    table: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV",
            help="Parse only the scans that this table lists in its column `name`. "
            "Other columns can give each scan's patient, side, view, spacing or verdict.",
        ),
    ] = None,
    bundle: Bundle = None,
    device: Device = "cpu",
    dicom: Annotated[
        bool,
        typer.Option("--dicom", help="For DICOM input, also write DICOM Segmentations and a structured report."),
    ] = False,
    nifti: Annotated[bool, typer.Option("--nifti", help="Also write the label maps as NIfTI.")] = False,
    redo: Annotated[
        bool,
        typer.Option(
            "--redo",
            help="Also parse the scans that a person has corrected or reviewed, which are otherwise left as they are. "
            "Their corrections are applied to the new result.",
        ),
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster whose scheduler has this address.")
    ] = None,
) -> None:
    """Find the layers, measure density, and write a report.

    Each scan gets its own folder in DIR, with label maps, measurements.json and report.html. If you give a folder of
    scans, DIR also gets the table cohort.csv and the page index.html. To resume, run the same command again.
    """
    from shadowlayer.cli.parsing import parse_all

    read_options = {"spacing": spacing, "scanner": scanner, "depth_axis": depth_axis}
    with errors_as_one_line():
        if not parse_all(
            inputs,
            output,
            read_options,
            table=table,
            bundle=bundle,
            device=device,
            nifti=nifti,
            dicom=dicom,
            redo=redo,
            scheduler=scheduler,
        ):
            raise typer.Exit(FAILED)


@app.command()
def findings(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="The folder that `parse` made for one scan.")],
    points: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV", help="Add a finding for each row of this table. Its columns i, j and k give the voxel."
        ),
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add a finding for each connected region of this mask.")
    ] = None,
    nipple: Annotated[str | None, typer.Option(metavar="I,J,K", help="Mark the nipple at this voxel.")] = None,
    orientation: Annotated[
        str | None,
        typer.Option(
            metavar="LPS",
            help="The directions of i, j and k in the patient. LPS means left, posterior and superior. "
            "Clock positions need this, unless a DICOM header states it.",
        ),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove the earlier findings first.")] = False,
) -> None:
    """Add findings to a result, and say where each lies.

    Each finding gets its layer, its depth and, once the nipple is marked, its distance from the nipple.
    """
    from shadowlayer.cli.findings import locate_findings

    with errors_as_one_line():
        locate_findings(result, points=points, mask=mask, nipple=nipple, orientation=orientation, clear=clear)


@app.command()
def shadows(
    inputs: Inputs,
    output: OutputDir,
    method: Annotated[
        str, typer.Option(metavar="network|random-walk|geometric", help="Use the shadow model or a classical method.")
    ] = "network",
    depth_axis: DepthAxis = None,
    bundle: Bundle = None,
    device: Device = "cpu",
) -> None:
    """Find acoustic shadows in a 2D image, a clip or a volume."""
    from shadowlayer.cli.shadows import estimate_all_shadows

    with errors_as_one_line():
        if not estimate_all_shadows(inputs, output, method=method, bundle=bundle, device=device, depth_axis=depth_axis):
            raise typer.Exit(FAILED)


@app.command()
def demo(output: OutputDir = Path("shadowlayer-demo")) -> None:
    """Simulate a scan, parse it, and compare with the truth."""
    from shadowlayer.io.phantom_folder import save_scan
    from shadowlayer.io.staging import staged
    from shadowlayer.phantom import make_phantom

    scan_file = output / "simulated-scan.nrrd"
    with errors_as_one_line():
        with progress_bar("Demo") as progress, staged(output) as stage:
            simulated = make_phantom(_DEMO_SEED, shape=_DEMO_SHAPE, progress=progress)
            save_scan(simulated, stage / scan_file.name)
        say(f"Simulated a whole-breast scan whose true density is {simulated.density_percent:.1f}%.")
    parse([scan_file], output)


@app.command()
def phantom(
    output: OutputDir,
    seed: Annotated[int, typer.Option(min=0, help="The first phantom's seed.")] = 0,
    count: Annotated[int, typer.Option(min=1, help="How many phantoms to make, with consecutive seeds.")] = 1,
    size: Annotated[
        str,
        typer.Option(
            metavar="X,Y,Z", help="The number of scan lines, rows and frames. A full GE Invenia volume has 865,682,348."
        ),
    ] = "320,320,154",
    extent: Annotated[
        str | None,
        typer.Option(
            metavar="MM", help="The width, depth and length in mm. The default is a GE Invenia's 173,49.8,165.5."
        ),
    ] = None,
    look: Annotated[
        str,
        typer.Option(metavar="NAME", help="The scanner preset: plain, faint, filtered, dated, compounded or varied."),
    ] = "plain",
) -> None:
    """Simulate scans with known truth, ready for training."""
    from shadowlayer.io.phantom_folder import save_phantom
    from shadowlayer.phantom import make_phantom

    with errors_as_one_line():
        geometry = {"shape": _reversed_triple(size, int, "--size")}
        if extent is not None:
            geometry["extent_mm"] = _reversed_triple(extent, float, "--extent")
        for number in range(count):
            with progress_bar(f"Phantom {number + 1} of {count}") as progress:
                simulated = make_phantom(seed + number, look=look, progress=progress, **geometry)
                save_phantom(simulated, output / simulated.scan.name)
            say(f"{output / simulated.scan.name}: true density {simulated.density_percent:.1f}%")


app.command()(training.train)
app.command()(training.evaluate)


def _reversed_triple(text: str, kind: type, option: str) -> Any:
    try:
        x, y, z = map(kind, text.split(","))
    except ValueError as error:
        raise OptionError(f"{option} takes three numbers with commas between them, not {text!r}") from error
    return z, y, x
