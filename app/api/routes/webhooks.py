"""Subscribing to events, and seeing how their delivery goes."""

from fastapi import APIRouter

from app.api.access import InPath, TheInstallation, role
from app.api.routes.operations import Items
from app.domain.webhooks import Delivery
from app.services.webhooks import subscriptions
from app.services.webhooks.subscriptions import NewWebhook, Subscription, WebhookStatus

router = APIRouter(tags=["Operations"], dependencies=[role()])


@router.post("/webhooks", status_code=201)
def add_webhook(installation: TheInstallation, subscription: Subscription) -> NewWebhook:
    return subscriptions.subscribe(installation.database, subscription)


@router.get("/webhooks")
def list_webhooks(installation: TheInstallation) -> Items[WebhookStatus]:
    return Items(items=subscriptions.listing(installation.database))


@router.delete("/webhooks/{id}", status_code=204)
def delete_webhook(installation: TheInstallation, id: InPath) -> None:
    subscriptions.unsubscribe(installation.database, id)


@router.get("/webhooks/{id}/deliveries")
def list_deliveries(installation: TheInstallation, id: InPath) -> Items[Delivery]:
    """The latest attempts and their answers. Newest first."""
    return Items(items=subscriptions.deliveries(installation.database, id))


@router.post("/webhooks/{id}/test")
def send_test(installation: TheInstallation, id: InPath) -> Delivery:
    """Send one signed `webhook.test` message now. It is not retried."""
    return subscriptions.send_test(installation, id)


@router.post("/webhooks/{id}/resume")
def resume_webhook(installation: TheInstallation, id: InPath) -> WebhookStatus:
    """Start again after a 410, or end a pause that failures have caused."""
    return subscriptions.resume(installation.database, id)
