"""Checking a Ray Data set, with one copy of the guard in each worker."""

import os
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from drr.errors import DRRError, needs_extra
from drr.guard import judge_of
from drr.saving import storage
from drr.saving.loading import load

with needs_extra("ray"):
    import pyarrow as pa
    import ray
    from ray.data.datasource.partitioning import Partitioning

    from drr.data.columns import Column
    from drr.data.fields import crosses_list
    from drr.data.scanning import kept_name, verdict_cells, verdict_schema
    from drr.data.table import PREVIEW_ROWS, ReadOptions, Table


def check_dataset(
    dataset: "ray.data.Dataset",
    folder: str | PathLike[str],
    *,
    column: str | None = None,
    victim: Callable[[], Any] | None = None,
    workers: int | None = None,
    cpus: float = 1,
    gpus: float = 0,
    image_folder: str | PathLike[str] = ".",
) -> "ray.data.Dataset":
    """Lazily add the columns of `drr scan` to each row, from the guard saved in `folder`.

    Every node must see `folder`. `victim` builds the victim in a worker, if the guard cannot find it by name.
    `cpus` and `gpus` are for each worker; without `workers`, there are as many as the cluster has room for.
    """
    storage.read(Path(folder))  # A mistake should not have to start a worker.
    preview = dataset.take_batch(PREVIEW_ROWS, batch_format="pyarrow") if column is None else None
    pool = ray.data.ActorPoolStrategy(size=workers) if workers else ray.data.ActorPoolStrategy(min_size=1)
    return dataset.map_batches(
        _Worker,
        fn_constructor_args=(Path(folder).resolve(), victim, column, preview, Path(image_folder).resolve()),
        batch_format="pyarrow",
        batch_size=1024,
        compute=pool,
        num_cpus=cpus,
        num_gpus=gpus,
    )


def read_in_order(address: str, table: Table) -> "ray.data.Dataset":
    """Join the running cluster at `address`, and read a table's Parquet files so that their rows keep their order."""
    if address in ("local", ""):
        raise DRRError("drr joins a Ray cluster but starts none. Run `ray start --head`, then pass --ray auto.")
    try:
        if not ray.is_initialized():
            ray.init(address=address, log_to_driver=False)
    except ConnectionError as error:
        raise DRRError(f"There is no Ray cluster at {address!r}. Start one with `ray start --head`.") from error
    partitioning = Partitioning("hive", base_dir=str(table.folder.absolute()))
    files = [str(file.absolute()) for file in table.files]
    dataset = ray.data.read_parquet(files, partitioning=partitioning, schema=table.schema, file_extensions=None)
    dataset.context.execution_options.preserve_order = True
    dataset.context.enable_progress_bars = False
    return dataset


class _Worker:
    def __init__(
        self, folder: Path, victim: Callable[[], Any] | None, column: str | None, preview: Any, image_folder: Path
    ) -> None:
        if not ray.get_gpu_ids():  # Ray may leave every GPU in sight, and all workers would crowd onto the first.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._judge = judge_of(load(folder, victim() if victim else None))
        self._wanted, self._preview, self._image_folder = column, preview, image_folder

    def __call__(self, batch: pa.Table) -> pa.Table:
        # Every worker chooses from the same rows, so that all check the same column.
        sample = batch[:PREVIEW_ROWS] if self._preview is None else self._preview
        table = Table("The data set", iter(sample.to_pylist()), sample.schema, folder=self._image_folder)
        column = Column.find(table, ReadOptions(self._wanted, intakes=[self._judge.modality.intake]))
        if crosses_list(table.preview, column.fields[0]):
            raise DRRError(f"{column.name!r} lies in a list. Make a row of each entry first, or scan without Ray.")
        rows = batch.select(list({field[0] for field in column.fields})).to_pylist()
        verdicts = pa.Table.from_pylist(verdict_cells(self._judge, rows, column), verdict_schema(self._judge))
        names = [*map(kept_name, batch.column_names), *verdicts.column_names]
        return pa.table([*batch.columns, *verdicts.columns], names=names)
