"""What a fit for training and one for analysis have in common."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from ensembles.preparation import Prepared, prepare
from ensembles.specification import TrainingSpec
from ensembles.tables import Table


def prepare_as(spec: TrainingSpec, table: Table) -> Prepared:
    prepared = prepare(table, spec, spec.held_out_by.group, spec.held_out_by.time)
    return prepared._replace(data=replace(prepared.data, labels=prepared.target.labels))


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS would sum in another order for another number of threads."""
    limited: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limited


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
