"""Settings for segments."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, field_validator

from ebbwatch.models.options import FILE_ONLY

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class SegmentOptions(BaseModel):
    segments: int | None = Field(
        None, ge=1, le=64, title="K", description="Number of segments. Default: by the elbow over 2 to 8."
    )
    scale: Literal["robust", "minmax"] = Field(
        "robust", description="Min-max bounds: clipped at the 99th percentile, or plain."
    )
    segment_method: Literal["kmeans", "diameter"] = Field(
        "kmeans", description="Least sum of squares, or least largest distance within a segment."
    )
    segment_names: Annotated[dict[str, Label], FILE_ONLY] = Field(
        default_factory=dict, description="Your own names, by a segment's id or built-in name."
    )
    segment_actions: Annotated[dict[str, Label], FILE_ONLY] = Field(
        default_factory=dict, description="Your own actions, by a segment's id or name."
    )

    @field_validator("segment_names")
    @classmethod
    def _distinct(cls, names: dict[str, str]) -> dict[str, str]:
        if len(set(names.values())) < len(names):
            raise ValueError("two segments are given the same name; make the names differ")
        return names
