"""The base of everything that goes into a model file."""

from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler
from pydantic_core import core_schema


class Stored(BaseModel):
    """Immutable scalars, arrays and other stored objects.

    Validators run on construction and on load, so they are the place to guard what a kernel assumes.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")

    kind: ClassVar[str]
    """Names the class in a model file, wherever a field may hold one of several classes."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls


_KINDS: dict[str, type[Stored]] = {}


class _ByKind:
    def __get_pydantic_core_schema__(self, base: Any, _: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        def validate(value: Any, info: core_schema.ValidationInfo) -> Any:
            if isinstance(value, dict):
                fields = dict(value)
                kind = str(fields.pop("kind", None))
                if kind not in _KINDS:
                    raise ValueError(f"unknown kind {kind!r}")
                value = _KINDS[kind].model_validate(fields, context=info.context)
            if not isinstance(value, base):
                raise ValueError(f"expected a {base.__name__}")
            return value

        def serialize(value: Stored, info: core_schema.SerializationInfo) -> dict[str, Any]:
            return {"kind": value.kind, **value.model_dump(mode=info.mode, context=info.context)}

        return core_schema.with_info_plain_validator_function(
            validate, serialization=core_schema.plain_serializer_function_ser_schema(serialize, info_arg=True)
        )


_Base = TypeVar("_Base", bound=Stored)

OneOf = Annotated[_Base, _ByKind()]
"""A field that holds any subclass with a `kind`. Typed as the bare base class, it would be saved empty."""
