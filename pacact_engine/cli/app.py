"""The commands that need no server. Each imports its own code, so that `--help` stays quick."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pacact_engine import __version__
from pacact_engine.core.errors import PacactError
from pacact_engine.core.hardware import check_gpu, keep_threads_within_quota, memory_bytes

BAD_INPUT = 2

# Without rich, which would double the time that `--help` takes.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
datasets = typer.Typer(no_args_is_help=True, help="Work with LeRobot datasets.")
policies = typer.Typer(no_args_is_help=True, help="Take a checkpoint to a robot.")
tasks = typer.Typer(no_args_is_help=True, help="List the tasks, and install the public benchmarks.")
app.add_typer(tasks, name="task")
app.add_typer(datasets, name="dataset")
app.add_typer(policies, name="policy")

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="A YAML or JSON spec.")]
Checkpoint = Annotated[Path, typer.Argument(help="The folder that holds config.json, ours or LeRobot's.")]
NewFolder = Annotated[Path, typer.Option(file_okay=False, help="A new or empty folder.")]
EnvironmentsHome = Annotated[
    Path | None,
    typer.Option(file_okay=False, show_default="PACACT_HOME, or ~/.pacact", help="The workers' home."),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        min=1, help="The most jobs at once. By default one for each GPU, or without any, for each core."
    ),
]


class Format(StrEnum):
    ONNX = "onnx"
    LEROBOT = "lerobot"


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (PacactError, OSError) as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(BAD_INPUT) from None


def _empty(folder: Path) -> Path:
    if any(folder.glob("*")):
        raise PacactError(f"{folder} is not empty. Choose another folder.")
    return folder


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Train, post-train and review action-chunking robot policies.

    The commands that talk to a server find it at PACACT_URL, and sign in with PACACT_TOKEN.
    """
    keep_threads_within_quota()


@app.command()
def validate(spec: SpecPath) -> None:
    """Check a spec, and print it as JSON with every setting resolved."""
    from pacact_engine.spec.reading import read_file
    from pacact_engine.spec.resolve import resolve

    with plain_errors():
        typer.echo(json.dumps(resolve(read_file(spec)).dump(), indent=2, ensure_ascii=False))


@app.command()
def run(
    spec: SpecPath,
    out: Annotated[
        Path, typer.Option(file_okay=False, help="The folder for checkpoints, results and figures.")
    ],
    reuse: Annotated[
        list[Path] | None,
        typer.Option(
            exists=True, file_okay=False, help="Another run's folder, to take finished stages from."
        ),
    ] = None,
    cell: Annotated[
        Path | None,
        typer.Option(exists=True, help="A cell's folder or zip, to import for a spec of the task cell."),
    ] = None,
    servers: Annotated[
        Path | None, typer.Option(help="A YAML file of the policy servers that the spec names.")
    ] = None,
    shard: Annotated[
        str,
        typer.Option(
            metavar="I/N", show_default=False, help="Run part I of N, counted from 1. Parts may share --out."
        ),
    ] = "1/1",
    jobs: Jobs = None,
) -> None:
    """Run an experiment here, with no server. Run it again to resume."""
    from pacact_engine.cli.terminal import run_in_terminal
    from pacact_engine.planning.memory import check_memory
    from pacact_engine.planning.shards import Shard
    from pacact_engine.runtime.capacity import Machine
    from pacact_engine.runtime.local import CELLS, LocalRun, import_into
    from pacact_engine.spec.checking import validated
    from pacact_engine.spec.reading import read_file
    from pacact_engine.spec.resolve import resolve
    from pacact_engine.spec.servers import ServerFile

    with plain_errors():
        known = validated(ServerFile, read_file(servers)).servers if servers else {}
        raw, sources = read_file(spec), list(reuse or ())
        if cell:
            if "cell" in raw:
                raise PacactError(f"{spec} names a cell already. Leave out either that line or --cell.")
            resolve(raw)  # A fault in the spec is reported before the slower import.
            raw["cell"] = import_into(out / CELLS, cell).id
            sources.append(out / CELLS)
        local = LocalRun(resolve(raw), out, sources, known, Shard.parse(shard))
        check_gpu()
        check_memory(local.plan, memory_bytes(), "this machine")
        status = run_in_terminal(local, Machine.here(jobs))
    raise typer.Exit(status)


@app.command()
def tensorboard(
    run: Annotated[Path, typer.Argument(help="The folder of a `pacact run`, finished or not.")],
    out: NewFolder,
) -> None:
    """Write a run's curves as TensorBoard event files."""
    from pacact_engine.interop.tensorboard import export_run_folder

    with plain_errors():
        export_run_folder(run, _empty(out))
    typer.echo(f"Wrote {out}.")


@tasks.command("list")
def list_tasks(home: EnvironmentsHome = None) -> None:
    """List every task, and whether it is installed."""
    from pacact_engine.cli.tasks import listing

    with plain_errors():
        typer.echo(listing(home))


@tasks.command("install")
def install_task(
    name: Annotated[
        str, typer.Argument(help="A task or its environment, such as pusht, aloha or robosuite.")
    ],
    home: EnvironmentsHome = None,
) -> None:
    """Build a task's own Python environment, under the home."""
    from pacact_engine.cli.tasks import install

    with plain_errors():
        typer.echo(install(name, home))


@datasets.command()
def inspect(
    path: Annotated[Path, typer.Argument(help="The folder that holds meta/info.json.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Describe a LeRobot dataset."""
    from pacact_engine.data.dataset import Dataset

    with plain_errors():
        facts = Dataset(path).describe()
    lines = (f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in facts.items())
    typer.echo(json.dumps(facts, indent=2) if as_json else "\n".join(lines))


@datasets.command()
def flags(path: Annotated[Path, typer.Argument(help="A LeRobot dataset.")]) -> None:
    """List the episodes whose length, start, cameras or actions stand out."""
    from pacact_engine.cli.curating import flagged_lines

    with plain_errors():
        typer.echo("\n".join(flagged_lines(path)))


@datasets.command()
def combine(
    paths: Annotated[list[Path], typer.Argument(help="One or more LeRobot datasets.")],
    out: NewFolder,
    leave_out: Annotated[
        list[str] | None,
        typer.Option(metavar="7,12", help="Episodes. Give it once for each dataset, in order."),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="KEY[=INPUT]", show_default="the first dataset's", help="One input."),
    ] = None,
    all_frames: Annotated[
        bool, typer.Option("--all-frames", help="Keep more than marked corrections.")
    ] = False,
) -> None:
    """Write a new dataset from chosen episodes and inputs of one or more."""
    from pacact_engine.cli.curating import chosen_combination
    from pacact_engine.data.combined_writer import write_combination

    with plain_errors():
        combination = chosen_combination(paths, leave_out or [], inputs or [], all_frames)
        write_combination(combination, _empty(out))
    typer.echo(f"Wrote {out}, with {len(combination.lengths):,} episodes.")


@datasets.command("to-v21")
def to_v21(path: Annotated[Path, typer.Argument(help="A v3.0 dataset.")], out: NewFolder) -> None:
    """Write a dataset in LeRobot's older format, for openpi."""
    from pacact_engine.data.dataset import Dataset
    from pacact_engine.data.older import write_v21

    with plain_errors():
        write_v21(Dataset(path), _empty(out))
    typer.echo(f"Wrote {out}.")


@policies.command()
def export(
    checkpoint: Checkpoint,
    out: NewFolder,
    kind: Annotated[Format, typer.Option("--format")] = Format.ONNX,
) -> None:
    """Write a checkpoint as one ONNX file or a LeRobot folder, with its card."""
    from pacact_engine.interop.exporting import card, history, writing
    from pacact_engine.policies.assumed_limits import read_limited_config

    with plain_errors():
        writing.export(checkpoint, kind, _empty(out))
        (out / card.CARD).write_bytes(
            card.card(read_limited_config(checkpoint), kind, history.history_in_run(checkpoint))
        )
    typer.echo(f"Wrote {out}.")


@policies.command("serve")
def serve_policy(
    checkpoint: Checkpoint,
    host: Annotated[
        str, typer.Option(help="The protocol has no sign-in: open it to a trusted network only.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="THEIRS=OURS", help="Our name for a client's key.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of a sampling policy's noise.")] = 0,
    candidates: Annotated[int, typer.Option(min=1, max=64, help="FACT's best of N.")] = 1,
) -> None:
    """Serve a checkpoint over openpi's WebSocket protocol."""
    from pacact_engine.interop.openpi.server import open_server
    from pacact_engine.policies.checkpoint import read_policy
    from pacact_engine.policies.devices import choose_device
    from pacact_engine.spec.settings import Sampling

    with plain_errors():
        policy = read_policy(checkpoint, choose_device()).freeze()
        policy.sampling = Sampling(seed=seed, candidates=candidates)
        renamed = {theirs: ours for theirs, _, ours in (pair.partition("=") for pair in rename or ())}
        if not set(renamed.values()) <= set(policy.config.inputs):
            raise PacactError(
                f"--rename takes THEIRS=OURS, where OURS is one of: {', '.join(policy.config.inputs)}"
            )
        with open_server(policy, host, port, renamed) as server:
            typer.echo(f"Serving on ws://{host}:{server.socket.getsockname()[1]}")
            server.serve_forever()
