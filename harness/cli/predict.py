"""Score new rows with an exported model."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.description import Failure
from harness.errors import Exit, UsageError, listing
from harness.files import check_ours, write_file
from harness.options import Options
from harness.run.pool import Pool
from harness.run.worker import Call

if TYPE_CHECKING:
    import pandas as pd

    from harness.read.table import Table

CSV_SIGNATURE = b"row,score,alert"
UNLIMITED_SECONDS = 1e9


def main(options: Options, model: str, file: str, output: str | None) -> int:
    pool = Pool(replace(options, pdb=False))
    try:
        from harness.data.schema import Spelling
        from harness.formats import model as exported
        from harness.read.columns import type_columns
        from harness.read.sources import about_file
        from harness.report import scores

        parquet = output is not None and output.endswith(".parquet")
        if output is not None:
            check = scores.check_parquet if parquet else _check_csv
            check(Path(output), "--output")
        manifest, bundle, pickled = exported.unpack(Path(model))
        with about_file(file):
            table = _read(Path(file), manifest, options)
            stated = Spelling(options.decimal, options.date_order)
            typed = type_columns(
                table, manifest["features"], stated, Spelling(**manifest["spelling"])
            )
            kept = [table.column(name, "--keep") for name in options.keep]
            _check_readable(table, typed.frame, manifest)
        for text in (*(f"{n.text} {n.private}" for n in typed.notes), *exported.drift(manifest)):
            print(f"warning: {text}", file=sys.stderr)
        seconds = options.timeout or UNLIMITED_SECONDS
        answer = pool.first.run(
            Call("harness.formats.model:score", (bundle, pickled, typed.frame), seconds)
        )
    finally:
        pool.close()
    if isinstance(answer, Failure):
        print(answer.traceback or answer.message, file=sys.stderr)
        return Exit.FAILED
    _write(_answers(table, kept, manifest["threshold"], *answer), output, parquet)
    return Exit.OK


def _check_csv(path: Path, option: str) -> None:
    check_ours(path, CSV_SIGNATURE, option)


def _read(path: Path, manifest: dict[str, Any], options: Options) -> "Table":
    """Read as the training file was read, if this is the same kind of file. Flags win."""
    from harness.read.files import read_table
    from harness.read.settings import Reading

    if path.suffix.lower() == manifest["suffix"]:
        unset = {k: v for k, v in manifest["reading"].items() if not getattr(options, k)}
        options = options.updated(unset)
    table = read_table(path, options.only(Reading))
    names = list(table.frame.columns)
    if options.no_header and manifest["reading"]["no_header"]:
        trained = manifest["columns"]
        if len(names) not in (trained, trained - 1):
            raise UsageError(f"It has {len(names)} columns, where the training file had {trained}.")
        if len(names) < trained:  # the target is absent, so the later columns have moved up
            names = [f"c{n + 1}" for n in range(trained) if f"c{n + 1}" != manifest["target"]]
    folded = {name.casefold(): name for name in manifest["features"] if name not in names}
    names = [
        name if name in manifest["features"] else folded.pop(name.casefold(), name)
        for name in names
    ]
    if missing := [name for name in manifest["features"] if name not in names]:
        raise UsageError(f"The model needs the missing column(s) {listing(map(repr, missing))}.")
    return replace(table, frame=table.frame.set_axis(names, axis=1))


def _check_readable(table: "Table", typed: "pd.DataFrame", manifest: dict[str, Any]) -> None:
    """A whole column of the wrong kind would be scored, silently, as missing."""
    from harness.read.numbers import MISSING_NUMBER

    for name in (name for name, kind in manifest["features"].items() if kind != "category"):
        if typed[name].isna().all():
            cells = table.frame[name].dropna().astype("str").str.strip().str.lower()
            if (~cells.isin(MISSING_NUMBER)).sum() > 1:
                raise UsageError(f"Column {name!r} holds no {manifest['features'][name]}s.")


def _answers(
    table: "Table", kept: list[str], threshold: float | None, scores: Any, probabilities: Any
) -> "pd.DataFrame":
    import pandas as pd

    alerts = scores >= (float("inf") if threshold is None else threshold)
    columns = {"row": range(1, len(scores) + 1), "score": scores, "alert": alerts.astype(int)}
    if probabilities is not None:
        columns["probability"] = probabilities
    carried = {
        f"{name}_" if name in columns else name: table.frame[name].to_numpy() for name in kept
    }
    return pd.DataFrame(columns | carried)


def _write(answers: "pd.DataFrame", output: str | None, parquet: bool) -> None:
    from harness.report import scores
    from harness.report.tables import inert

    if parquet:
        content = scores.as_parquet(answers)
    else:
        texts = answers.select_dtypes(exclude="number")
        safe = answers.assign(**{str(name): texts[name].map(inert) for name in texts})
        content = safe.rename(columns=inert).to_csv(index=False, lineterminator="\n").encode()
    if output is None:
        sys.stdout.buffer.write(content)
    else:
        write_file(Path(output), content)
        print(f"Wrote {output}: {answers['alert'].sum():,} alerts in {len(answers):,} rows.")
