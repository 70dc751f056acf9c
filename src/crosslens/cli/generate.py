import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crosslens
from crosslens.cli.common import AsJson, print_json, print_table, printable, with_options
from crosslens.core.options import AuthorOptions

if TYPE_CHECKING:
    from crosslens.construction import Generated


@with_options(AuthorOptions)
def command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="nuscenes, meva, ego-exo4d, agibot, lerobot, tracks, captions or simulated.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The benchmark's folder.")],
    data: Annotated[
        Path | None,
        typer.Option(help="The data set's folder, your tracks' manifest, or your videos."),
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same bytes.")] = 0,
    families: Annotated[
        list[str] | None,
        typer.Option(help="Only these, separated by commas: NAME, NAME=COUNT or NAME.FORM."),
    ] = None,
    per_family: Annotated[int, typer.Option(help="The most questions in a family.")] = 250,
    preset: Annotated[
        str | None, typer.Option(help="paper: CrossView's families and counts.")
    ] = None,
    test_share: Annotated[
        float, typer.Option(help="Put this share of the scenes in a test split.")
    ] = 0.0,
    scenes: Annotated[int | None, typer.Option(help="Import or simulate this many scenes.")] = None,
    max_side: Annotated[
        int, typer.Option(help="Questions are answerable from frames of this size.")
    ] = 640,
    cameras: Annotated[int, typer.Option(help="For simulated: cameras in a scene.")] = 4,
    render: Annotated[bool, typer.Option(help="For simulated: write the videos.")] = True,
    videos: Annotated[
        Path | None, typer.Option(help="For meva: the videos' folder, if not under --data.")
    ] = None,
    crossview: Annotated[
        bool, typer.Option("--crossview", help="Also write DIR/crossview, in CrossView's layout.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Discard edits and review decisions in DIR.")
    ] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Build a benchmark with provably right answers from annotated footage.

    With no annotations, the source captions has a model draft questions for a person to review.

    Example: crosslens generate simulated --out benchmarks/shapes
    """
    result = crosslens.generate(
        source, data=data, out=out, seed=seed, families=families, per_family=per_family,
        preset=preset, test_share=test_share, scenes=scenes, max_side=max_side, cameras=cameras,
        render=render, videos=videos, crossview=crossview, overwrite=overwrite, **options,
    )  # fmt: skip
    if as_json:
        print_json(result)
    else:
        _tell(result)
    raise typer.Exit(1 if result.failures else 0)


def _tell(result: "Generated") -> None:
    if result.model_work:
        work = [(name, f"{n:,}") for name, n in result.model_work.items()]
        cost = f" cost ${result.dollars:.4g}" if result.dollars else ""
        print_table(f"The models' work{cost}", ["stage", "items"], work)
    title = f"{result.total:,} questions from {result.scenes:,} scene{'s' * (result.scenes > 1)}"
    print_table(title, ["family", "questions"], [(f, f"{n:,}") for f, n in result.counts.items()])
    for family, reason in result.skipped.items():
        print(f"Skipped {family}: {reason}.")
    if result.missing_videos:
        print(f"{result.missing_videos:,} cameras' files are not there yet. A run needs them.")
    if result.failures:
        print(printable(f"{len(result.failures):,} failed, and the same command tries them again."))
        print(printable(f"The first: {result.failures[0]}"))
    print(printable(f"Wrote {result.questions}"))
    if result.frames:
        print(f"Each can be answered from {result.frames} frames, which a plain run of it sends.")
    if result.unverified:
        print("These questions are model-labelled, and unverified until a person accepts them:")
        print(printable(f"  crosslens review {shlex.quote(str(result.folder))}"))
    elif result.model_labelled:
        print(f"{result.model_labelled:,} questions use model-labelled text. Review a sample.")
