"""`fedaoi status` and `fedaoi fleet`: see and steer a running aggregator, from its machine."""

import base64
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aggregator.web.client import ControlClient
from federation.errors import FederationError

if TYPE_CHECKING:
    from models.folder import ModelFolder

app = typer.Typer(help="Steer a running aggregator, from its own machine.", no_args_is_help=True)

INSTALLED = Path("/etc/fedaoi/aggregator.toml")
Config = Annotated[Path, typer.Option(help="The aggregator's config file.")]
Model = Annotated[
    str | None, typer.Argument(help="The candidate's id, to be sure that it is the one you saw.")
]


def status(
    config: Config = INSTALLED,
    rounds: Annotated[int, typer.Option(min=1, max=1000, help="How many to show.")] = 5,
    round_number: Annotated[
        int | None, typer.Option("--round", min=1, help="Show this round in full instead.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything, as JSON.")] = False,
) -> None:
    """Show the fleet's sites, rounds, accuracy and releases."""
    from fedaoi.commands import fleet_report

    client = _client(config)
    if round_number is None:
        fleet = client.get(f"status?rounds={rounds}") | {"page": client.get("page")}
        if as_json:
            typer.echo(json.dumps(fleet))
        else:
            fleet_report.show_fleet(fleet)
        return
    newest = [record["number"] for record in client.get("status?rounds=1")["rounds"]]
    # One more than needed, in case a round opens between the two requests.
    depth = min(1000, max(1, max(newest, default=0) - round_number + 2))
    found = [
        r for r in client.get(f"status?rounds={depth}")["rounds"] if r["number"] == round_number
    ]
    if not found:
        raise FederationError(f"there is no record of round {round_number}")
    if as_json:
        typer.echo(json.dumps(found[0]))
    else:
        fleet_report.show_round(found[0])


@app.command()
def open_round(config: Config = INSTALLED) -> None:
    """Open a round, whatever the schedule says."""
    client = _client(config)
    fleet = client.get("status?rounds=1")
    client.post("rounds")
    ready = sum(
        site["online"] and site["samples"] > 0 and not site["excluded"] for site in fleet["sites"]
    )
    if ready < fleet["min_sites"]:
        when = f"once enough sites are online with labels: {ready} of {fleet['min_sites']} are"
    elif fleet["rounds"] and fleet["rounds"][0]["phase"] != "ended":
        when = f"after round {fleet['rounds'][0]['number']}"
    else:
        when = "now"
    typer.echo(f"A round opens {when}.")


@app.command()
def approve(model: Model = None, config: Config = INSTALLED) -> None:
    """Release the candidate that is waiting for a person."""
    client = _client(config)
    model = model or _waiting(client)
    release = client.post("candidate/approve", model=model)["release"]
    typer.echo(f"Model {model} is release {release}.")


@app.command()
def reject(model: Model = None, config: Config = INSTALLED) -> None:
    """Drop the candidate that is waiting. Training starts again from the release."""
    client = _client(config)
    model = model or _waiting(client)
    client.post("candidate/reject", model=model)
    typer.echo(f"Model {model} is rejected.")


@app.command()
def roll_back(
    release: Annotated[
        int | None, typer.Argument(help="Its number. The one before the newest unless given.")
    ] = None,
    config: Config = INSTALLED,
) -> None:
    """Send every site the model of an earlier release, under a new number."""
    client = _client(config)
    number = client.post("rollback", release=release)["release"]
    made = next(r for r in client.get("status?rounds=3")["releases"] if r["sequence"] == number)
    typer.echo(f"Release {number} is model {made['model']}: {made['reason']}.")
    typer.echo("A station that is pinned, or that needs approval, waits for its own admin.")


@app.command()
def offer(
    folder: Annotated[Path, typer.Argument(help="A model folder, from train or export.")],
    config: Annotated[
        Path, typer.Option(help="The config of the aggregator, or of a station that learns alone.")
    ] = INSTALLED,
) -> None:
    """Move to another model, of any architecture or classes, if it passes the gate."""
    from models.folder import SUMS, WEIGHTS, ModelFolder

    model = ModelFolder.open(folder)
    if _place(config).sites_dir is None:
        _offer_to_station(model, config)
        return
    files = {
        field: base64.b64encode((folder / name).read_bytes()).decode()
        for field, name in {"weights": WEIGHTS, "sums": SUMS}.items()
        if name in model.manifest.hashes
    }
    _client(config).post("offer", manifest=model.manifest.model_dump(), **files)
    typer.echo(
        f"Model {model.manifest.id} is offered. The sites score it between rounds, and "
        "`fedaoi status` shows the outcome."
    )


def _offer_to_station(model: "ModelFolder", config: Path) -> None:
    from agent.config import AgentConfig
    from agent.learning.offers import leave_offer
    from service.config import load_config

    settings = load_config(config, AgentConfig)
    if settings.learning.broker:
        raise FederationError("this station is in a fleet: offer the model at the aggregator")
    if not settings.learning.enabled:
        raise FederationError("learning is off at this station: set `model`, and restart it")
    leave_offer(model, settings.state_dir / "learning")
    typer.echo(
        f"Model {model.manifest.id} is offered. The station scores it on its hold-out, and its "
        "Model page shows the outcome."
    )


@app.command()
def add_class(
    name: Annotated[str, typer.Argument(help="Such as solder_bridge. It cannot be removed.")],
    config: Config = INSTALLED,
) -> None:
    """Append a class. It reaches every site as a release, and is learned from their labels."""
    _client(config).post("classes", name=name)
    typer.echo("The class is added between rounds, as a new release.")


Proposed = Annotated[str, typer.Argument(help="A name that `fedaoi fleet status` lists.")]


@app.command()
def accept(
    proposal: Proposed,
    as_class: Annotated[
        str | None, typer.Option("--as", help="Map it to this class, in place of a new one.")
    ] = None,
    config: Config = INSTALLED,
) -> None:
    """Accept the name that a site proposes for a new fault. A round then learns it."""
    answer = _client(config).post("proposals/accept", name=proposal, as_class=as_class)
    typer.echo(f"Labels of {proposal} now train the class {answer['class']}.")


@app.command()
def decline(proposal: Proposed, config: Config = INSTALLED) -> None:
    """Decline a proposed name. The site keeps its labels, and they do not train."""
    _client(config).post("proposals/decline", name=proposal)
    typer.echo("Declined.")


@app.command()
def catch_up(config: Config = INSTALLED) -> None:
    """After losing the state folder, number releases and rounds above those that sites saw."""
    _client(config).post("catch-up")
    typer.echo("Each site is asked how far it got. One that is offline is asked when it returns.")


def _waiting(client: ControlClient) -> str:
    status = client.get("status?rounds=1")
    waiting = status["waiting"] or status["classifier"]["waiting"]
    if not waiting:
        raise FederationError("no candidate is waiting for approval")
    return str(waiting["model"])


def _place(config: Path) -> Any:
    from pydantic import ConfigDict, Field

    from service.config import ConfigPath, Section, load_config

    class Place(Section):
        """The rest is left unread, so that a config caught mid-edit does not stop a rollback."""

        model_config = ConfigDict(extra="ignore")
        state_dir: ConfigPath = Field(default=Path("state"), validate_default=True)
        sites_dir: ConfigPath | None = None

    return load_config(config, Place)


def _client(config: Path) -> ControlClient:
    place = _place(config)
    if place.sites_dir is None:
        raise FederationError(f"{config} is not an aggregator's config: it has no sites_dir")
    return ControlClient(place.state_dir)
