"""`estimax run`, `estimax status` and `estimax example`: simulation studies."""

import re
from pathlib import Path
from typing import Annotated

import typer

from estimax.cli.cache import use_compilation_cache
from estimax.cli.messages import tell


def run(
    config: Annotated[Path, typer.Argument(help="A study file. `estimax example` writes one.")],
    out: Annotated[
        Path | None, typer.Option(help="The study's folder.", show_default="results/NAME")
    ] = None,
    device: Annotated[str | None, typer.Option(help="cpu, gpu, or one such as gpu:1.")] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run only share I, from 0, of N.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    report: Annotated[bool, typer.Option(help="Write report.html and coverage.png.")] = True,
) -> None:
    """Run a simulation study, or go on with one that was stopped."""
    folder = out or Path("results") / config.stem
    try:
        use_compilation_cache()
        if shard is None:
            _run_whole(config, folder, device, scheduler, report)
        elif scheduler is None:
            _run_share(config, folder, device, shard)
        else:
            raise ValueError("use either --shard or --scheduler, not both")
    except KeyboardInterrupt:
        tell(f"Stopped. Finished work is kept in {folder}. Run the same command again to resume.")
        raise typer.Exit(130) from None


def status(folder: Annotated[Path, typer.Argument(help="A folder of `estimax run`.")]) -> None:
    """Show how far the study in a folder has come."""
    from estimax.study.runner import status_of

    found = status_of(folder)
    typer.echo(f"{found.finished_cells:,} of {found.cells:,} cells finished")
    if not found.is_exact:
        done, total = found.finished_replications, found.replications
        typer.echo(f"{done:,} of {total:,} replications ({100 * done // total}%)")


def example(
    name: Annotated[str | None, typer.Argument(help="Leave it out to list the examples.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The file to write.", show_default="NAME.toml")
    ] = None,
) -> None:
    """Write an example study file to start from."""
    examples = {path.stem: path for path in sorted(_examples_folder().glob("*.toml"))}
    if name is None:
        for stem, path in examples.items():
            typer.echo(f"{stem:<20}{path.read_text('utf-8').splitlines()[0].removeprefix('# ')}")
        return
    stem = name.lower().removesuffix(".toml").replace("-", "_")
    if stem not in examples:
        raise ValueError(f"there is no example {name!r}. Choose from: {', '.join(examples)}.")
    target, text = out or Path(f"{stem}.toml"), examples[stem].read_bytes()
    if target.exists() and target.read_bytes() != text:
        raise ValueError(f"{target} already exists. Name another file with --out.")
    target.write_bytes(text)
    typer.echo(f"Wrote {target}. Run it with: estimax run {target}")


def _examples_folder() -> Path:
    """A wheel carries the examples inside the package, and a checkout beside `src`."""
    package = Path(__file__).parents[1]
    return package / "configs" if (package / "configs").is_dir() else package.parents[1] / "configs"


def _run_whole(
    config: Path, folder: Path, device: str | None, scheduler: str | None, report: bool
) -> None:
    from estimax.cli.progress import progress_bar

    with progress_bar(config.name) as progress:
        from estimax.study.api import compute_study

        results = compute_study(config, folder, device=device, client=scheduler, progress=progress)
    from estimax.report.terminal import print_table, summary_table

    print_table(summary_table(results))
    tell(f"Ran on {results.provenance['device']}. Wrote {folder / 'summary.csv'}")
    if report:
        from estimax.report.page import write_report

        tell(f"Wrote {write_report(results, folder)}")


def _run_share(config: Path, folder: Path, device: str | None, shard: str) -> None:
    from estimax.cli.progress import progress_bar
    from estimax.study.api import run_shard

    if not (numbers := re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", shard)):
        raise ValueError(f"--shard must be like 0/4, not {shard!r}")
    with progress_bar(f"{config.name}, shard {shard}") as progress:
        run_shard(
            config, folder, int(numbers[1]), int(numbers[2]), device=device, progress=progress
        )
    tell(f"Shard {shard} is done. When all are, run the command without --shard to summarise.")
