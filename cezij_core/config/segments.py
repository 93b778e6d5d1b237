"""The `segments` section."""

from pydantic import Field

from cezij_core.config.base import Section


class SegmentsConfig(Section):
    """How many segments `cezij segment` makes."""

    count: int | None = Field(default=None, ge=1, le=20)  # default: by prediction strength
