"""The base class of all settings, manifests and other structured data that users write."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Probability = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    """An immutable, validated set of fields.

    An unknown key is an error, so that a misspelt setting never leaves its default in force.
    NaN and infinity are refused.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
