from typing import Annotated

from anyio import to_thread
from fastapi import Path, Query, Request

from ..names import Text
from ..paging import Page, Paging
from ..web.bodies import TABLE_BODY, receive_file
from ..web.routing import Use, resource_router
from .schemas import PREVIEW_ROWS, Dataset, Preview, UploadOptions

router = resource_router("datasets")

Reference = Annotated[Text, Path(description="An id, or a name for the newest upload of that name.")]


@router.post("", status_code=201, openapi_extra={"requestBody": TABLE_BODY})
async def upload_dataset(request: Request, options: Annotated[UploadOptions, Query()], use: Use) -> Dataset:
    """Store a table: CSV or TSV (also gzipped), Parquet, Arrow, xlsx, JSON records or JSON Lines.

    Send it as the raw body, or choose `multipart/form-data` to pick a file. The format and the column types
    are inferred from the content; the options override that.
    """
    with use.blobs.scratch_file() as path:
        with path.open("wb") as sink:
            file_name = await receive_file(request, sink, use.settings.max_upload_bytes)
        return await to_thread.run_sync(use.datasets.create, path, options.name or file_name, options)


@router.get("")
def list_datasets(paging: Annotated[Paging, Query()], use: Use) -> Page[Dataset]:
    return use.datasets.page(paging)


@router.get("/{dataset}")
def get_dataset(dataset: Reference, use: Use) -> Dataset:
    return use.datasets.get(dataset)


@router.get("/{dataset}/preview")
def preview_dataset(
    dataset: Reference, use: Use, rows: Annotated[int, Query(ge=1, le=PREVIEW_ROWS)] = 10
) -> Preview:
    """The first rows, as they were understood."""
    return use.datasets.preview(dataset, rows)


@router.delete("/{dataset}", status_code=204)
def delete_dataset(dataset: Annotated[Text, Path(description="An id.")], use: Use) -> None:
    """Refused while an unfinished job needs it. Models trained on it stay."""
    use.datasets.delete(dataset)
