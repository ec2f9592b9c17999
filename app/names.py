"""Ids, which the server makes, and names, which callers choose. Only ids ever form a path."""

import secrets
from typing import Annotated

from pydantic import StringConstraints

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"

Name = Annotated[str, StringConstraints(pattern=f"^{NAME}$")]
"""Of a model or an alias, which must be safe in a URL and a header."""

Text = Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=r"^[^\x00-\x1f]*$")]
"""One line in any script, which every database can store."""


def new_id() -> str:
    return secrets.token_hex(8)


def fresh_model_name() -> str:
    """For a model that was given no name, so that it never displaces a served one."""
    return f"model-{new_id()}"
