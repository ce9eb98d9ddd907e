"""The commands that look after an installation."""

from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli import options as o
from app.cli.options import option
from app.domain.access import Role

models = typer.Typer(help="List, add, compare, activate and remove models.", no_args_is_help=True)
keys = typer.Typer(help="Create, list and revoke keys.", no_args_is_help=True)

Version = Annotated[str, typer.Argument(help="A version, or the word active or latest.")]


@models.command("list")
def list_models(as_json: o.Json = False) -> None:
    """Every model in the database or in the models folder."""
    from app.cli import show
    from app.services.models import versions

    found = versions.listing(o.installation(create=False))
    return show.document({"items": found}) if as_json else show.models(found)


@models.command("add")
@o.reads_a_file
def add_model(
    pipeline: Annotated[Path, typer.Argument(help="Loading it runs its code: add only your own.")],
    sample: Annotated[Path, option("Orders like those it was fitted on.", metavar="FILE")],
    late_class: Annotated[
        str | None, option("Which of its classes means late.", metavar="CLASS")
    ] = None,
    activate: Annotated[bool, option("Serve it at once.", "--activate")] = False,
    as_json: o.Json = False,
    **file_options: Any,
) -> None:
    """Add your own scikit-learn pipeline, saved with joblib."""
    from app.cli import show
    from app.services.models import adding, versions

    installation = o.installation()
    version = adding.add(installation, pipeline, o.upload(sample, file_options), late_class).version
    versions.activate_new(installation, version, by=o.user(), asked=activate)
    installation = installation.refreshed()
    if as_json:
        return show.document(
            {"model_version": version, **dict(versions.summary(installation, version))}
        )
    return show.next_step(installation, version)


@models.command("compare")
def compare_models(
    a: Version,
    b: Version,
    activate: Annotated[bool, option("Activate B if it is surely cheaper.", "--activate")] = False,
    as_json: o.Json = False,
) -> None:
    """Which would have cost less, on stored orders that neither was trained on."""
    from app.cli import show_figures
    from app.services.models import comparison, versions

    installation = o.installation()
    compared = comparison.compare(installation, a, b)
    if activate and compared.cheaper == compared.b:
        versions.activate(installation, compared.b, by=o.user())
        installation = installation.refreshed()
    if as_json:
        return show_figures.comparison_as_json(compared, active=installation.state.model_version)
    return show_figures.comparison(compared, active=installation.state.model_version)


@models.command("activate")
def activate_model(
    version: Version,
    force: Annotated[bool, option("Even if recent orders lack its fields.", "--force")] = False,
) -> None:
    """Serve this model, in every process within two seconds. Going back is the same command."""
    from app.cli import show
    from app.services.models import versions

    installation = o.installation()
    active = versions.activate(installation, version, by=o.user(), force=force)
    show.next_step(installation.refreshed(), active.version)


@models.command("remove")
def remove_model(version: Version) -> None:
    """Delete a model that is not active, from the database and from the models folder."""
    from app.cli import show
    from app.services.models import versions

    show.say(f"Removed {versions.remove(o.installation(), version)}.")


@keys.command("create")
def create_key(
    role: Annotated[Role, option("What it may do.")],
    name: Annotated[str, option("Who or what will use it.", "--name", metavar="NAME")],
    as_json: o.Json = False,
) -> None:
    """Make a key. It is shown this once."""
    from app.cli import show
    from app.services.admin import access

    key = access.create_key(o.installation(), name=name, role=role)
    return show.document({"key": key, "name": name, "role": role}) if as_json else show.say(key)


@keys.command("list")
def list_keys(as_json: o.Json = False) -> None:
    """Names and roles. The keys themselves are not stored."""
    from app.cli import show
    from app.services.admin import access
    from app.store.keys import Key

    found = access.list_keys(o.installation(create=False).database)
    return show.document({"items": found}, dict[str, list[Key]]) if as_json else show.keys(found)


@keys.command("revoke")
def revoke_key(name: str) -> None:
    """End a key, and the console sessions that it opened."""
    from app.cli import show
    from app.services.admin import access

    access.revoke_key(o.installation().database, name)
    show.say(f"Revoked {name}.")


def backup(out: Annotated[Path, typer.Argument(help="A new folder.")]) -> None:
    """Copy the database and the models, while the service runs."""
    from app.cli import show
    from app.services.admin.backup import back_up

    back_up(o.settings(), out)
    show.say(f"Backed up to {out}.")
