"""How records refer to subscribers and titles, in files and on topics alike."""

from pathlib import Path

from pydantic import BaseModel, Field, field_validator


class ReferenceOptions(BaseModel):
    ids: str = Field(
        default="text",
        title="FORM",
        description="How subscriber ids are read: text, lower, or phone:REGION for E.164. A namespace stores it.",
    )
    catalogue: Path | None = Field(
        default=None, title="FILE", description="A table of content_id and genres, for rentals that carry none."
    )

    @field_validator("ids")
    @classmethod
    def _known_form(cls, form: str) -> str:
        kind, _, region = form.lower().partition(":")
        if kind == "phone":
            from phonenumbers import SUPPORTED_REGIONS

            if region.upper() in SUPPORTED_REGIONS:
                return f"phone:{region.upper()}"
        elif form.lower() in ("text", "lower"):
            return kind
        raise ValueError("give text, lower, or phone:REGION with a country's two letters, such as phone:TR")
