"""The names of faults: finding, renaming, merging and proposing one, and how each stands."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from agent.web.common.dependencies import (
    ConfigDep,
    NamingDep,
    StoreDep,
    SuggestionsDep,
    VocabularyDep,
)
from agent.web.common.parameters import Rectangle, Text, find_board
from agent.web.common.pictures import decoding
from agent.web.label.answers import ClassifierStatus, KnownNames, LikelyNames, SimilarNames
from boards.errors import DataError
from models.errors import ModelError
from models.inspector import RESERVED_LABELS
from service.access import Admin, Technician

router = APIRouter(prefix="/names", tags=["labelling"])


class _Named(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(max_length=200)


class Rename(_Named):
    """A name and what it is to be called. If `to` is in use, the two are merged."""

    to: str = Field(max_length=200)


class NameOffer(_Named):
    """A name to send to the fleet, or to stop sending. Only the name leaves the station."""

    sent: bool = True


class BoxPlace(BaseModel):
    """A box on a stored board."""

    board: int = Field(ge=1, lt=2**63)
    xyxy: Rectangle


class BoxPlaces(BaseModel):
    """Boxes that are to get one name."""

    model_config = ConfigDict(extra="forbid")

    boxes: list[BoxPlace] = Field(min_length=1, max_length=5)


class ClassifierApproval(BaseModel):
    """The classifier to approve, by id, so that nobody approves one that they have not seen."""

    classifier: str = Field(max_length=64)


@router.get("", response_model=KnownNames)
def list_names(config: ConfigDep, vocabulary: VocabularyDep) -> dict[str, Any]:
    """Every name in use, and how a new one becomes a class here."""
    learning = config.learning
    mode = "off" if not learning.enabled else "federated" if learning.broker else "alone"
    names = list(map(asdict, vocabulary.describe()))
    return {"names": names, "mode": mode, "new_class_boards": learning.alone.new_class_boards}


@router.get("/keys")
def number_keys(vocabulary: VocabularyDep) -> dict[int, str]:
    """The name that each of Label's number keys gives."""
    return vocabulary.number_keys()


@router.get("/like", response_model=SimilarNames)
def similar_names(
    vocabulary: VocabularyDep,
    text: Text = "",
    renaming: Annotated[str, Query(max_length=200, description="A name to replace")] = "",
) -> dict[str, Any]:
    """The names in use that are like a text, and the `new` name that it would be otherwise."""
    offered, new, problem = vocabulary.offered(), None, ""
    similar = vocabulary.similar(text) if text.strip() else offered
    try:
        if text.strip():
            new = vocabulary.resolve_for(renaming, text) if renaming else vocabulary.resolve(text)
    except DataError as error:
        problem = str(error)
    if new and new in (*offered, *RESERVED_LABELS):
        similar, new = list(dict.fromkeys([new, *similar])), None
    return {"similar": [one for one in similar if one != renaming], "new": new, "problem": problem}


@router.post("/likely", response_model=LikelyNames)
def likely_names(
    store: StoreDep,
    naming: NamingDep,
    suggestions: SuggestionsDep,
    _: Technician,
    places: BoxPlaces,
) -> dict[str, Any]:
    """Each name that has an example, the likeliest for these boxes first. One at most `fits`."""
    boxes = [(find_board(store, one.board), one.xyxy.root) for one in places.boxes]
    try:
        with decoding:
            found = suggestions.naming(boxes, naming.newest)
    except (DataError, ModelError) as error:
        return {"names": [], "problem": str(error)}
    (best,) = found.best()
    names = [{"name": store.names.current(one), "fits": one == best} for one in found.ranked(0)]
    return {"names": names, "problem": ""}


@router.get("/classifier", response_model=ClassifierStatus)
def classifier_status(naming: NamingDep) -> dict[str, Any]:
    """The classifier that the labels give, how each of its names stands, and whether it waits."""
    return naming.status()


@router.post("/classifier/approve", status_code=204)
def approve_classifier(naming: NamingDep, person: Admin, approval: ClassifierApproval) -> None:
    """Put the classifier that waits for change control, or behind a pin, on the line."""
    naming.approve(approval.classifier, person.name)


@router.post("/rename")
def rename(vocabulary: VocabularyDep, person: Technician, rename: Rename) -> dict[str, int]:
    """Rename a name, or merge it into another. Undo the `change` to take that back."""
    return {"change": vocabulary.rename(rename.name, rename.to, person.name)}


@router.post("/propose", status_code=204)
def propose(config: ConfigDep, vocabulary: VocabularyDep, person: Admin, offer: NameOffer) -> None:
    """Send a new name to the fleet's admin, or stop sending it."""
    if not (config.learning.enabled and config.learning.broker):
        raise DataError("this station is in no fleet")
    vocabulary.send(offer.name, person.name, offer.sent)
