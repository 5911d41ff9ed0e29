"""What kind of partition is asked for."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

SchemeKind = Literal[
    "iid",
    "overlap",
    "classes",
    "dominant",
    "dirichlet",
    "dirichlet_by_class",
    "dirichlet_unequal",
    "zipf",
    "design",
    "folder",
    "subclass",
    "camera",
]
Alpha = Annotated[float, Field(ge=1e-3, le=1e6)]

_TAKES: dict[str, tuple[str, ...]] = {
    "iid": ("size",),
    "overlap": ("shared", "size"),
    "classes": ("classes_per_site",),
    "dominant": ("share", "size"),
    "dirichlet": ("alpha", "size"),
    "dirichlet_by_class": ("alpha",),
    "dirichlet_unequal": ("alphas",),
    "zipf": ("alpha", "exponent"),
    "subclass": ("superclasses",),
    "camera": ("strength", "size"),
}
_REQUIRED = ("shared", "share", "alphas", "superclasses")


class Scheme(BaseModel):
    """How a data set is dealt out to sites."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    kind: SchemeKind = "iid"
    sites: int = Field(default=2, ge=1, le=1000)
    size: int | None = Field(default=None, ge=1)
    """Boards at each site. Without it, every board is dealt."""
    shared: int = Field(default=0, ge=0)
    """Boards that every site has."""
    classes_per_site: int = Field(default=2, ge=1)
    share: float = Field(default=1.0, gt=0, le=1)
    """The dominant class's share of a site's boards with defects."""
    alpha: Alpha = 0.5
    alphas: tuple[Alpha, ...] = ()
    """One for each site. A site's expected size is in proportion to its alpha."""
    exponent: float = Field(default=1.0, ge=0, le=10)
    superclasses: dict[str, tuple[str, ...]] = {}
    strength: float = Field(default=1.0, gt=0, le=2)
    """How far the sites' cameras differ."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> "Scheme":
        takes = _TAKES.get(self.kind, ())
        if idle := sorted(self.model_fields_set - {"kind", "sites", *takes}):
            others = ", ".join(("sites", *takes))
            raise ValueError(f"the kind {self.kind} has no use for {idle[0]}; it takes {others}")
        for name in takes:
            if name in _REQUIRED and name not in self.model_fields_set:
                raise ValueError(f"the kind {self.kind} needs {name}")
        if "alphas" in takes and len(self.alphas) != self.sites:
            raise ValueError(f"{self.sites} sites need as many alphas, not {len(self.alphas)}")
        if self.size is not None and self.shared > self.size:
            raise ValueError(f"sites of {self.size} boards cannot share {self.shared}")
        return self

    def __str__(self) -> str:
        settings = self.model_dump(include=set(_TAKES.get(self.kind, ())), exclude_none=True)
        told = (f"{name.replace('_', ' ')} {value}" for name, value in settings.items())
        return ", ".join([self.kind, f"{self.sites} sites", *told])
