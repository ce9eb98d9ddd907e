"""Who is told of what, where messages may go, and how patiently they are retried."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal, TypeAlias

from app.domain.times import DAY, HOUR, SECOND, Instant, Timestamp

Topic: TypeAlias = Literal["alert.created", "alert.updated", "health.changed"]
Status: TypeAlias = Literal["untried", "ok", "failing", "stopped"]

GIVE_UP_AFTER = 3 * DAY
LONGEST_PAUSE = HOUR

# Clouds hand out credentials at link-local addresses, and at these two.
_METADATA = (ip_network("fd00:ec2::/32"), ip_network("100.100.100.200/32"))
_NAT64 = ip_network("64:ff9b::/96")


@dataclass(frozen=True)
class Webhook:
    id: str
    url: str
    events: list[Topic]
    secret: str
    created_at: Instant
    active: bool = True
    paused_until: Instant = 0
    last_error: str | None = None


@dataclass(frozen=True)
class Delivery:
    """One attempt to send a message. It succeeded if it has no `error`."""

    message_id: str
    topic: str
    at: Timestamp
    status_code: int | None
    error: str | None


def status_of(webhook: Webhook, latest: Delivery | None, *, has_retries: bool) -> Status:
    """A success does not hide another message that is still failing."""
    if not webhook.active:
        return "stopped"
    if has_retries or (latest and latest.error):
        return "failing"
    return "ok" if latest else "untried"


def back_off(failures: int) -> int:
    """1 s, 2 s, 4 s and so on, up to an hour."""
    return min(SECOND << min(failures - 1, 12), LONGEST_PAUSE)


def is_forbidden(address: str) -> bool:
    """Private addresses are allowed: a dispatch system is often on the same network."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        ip = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip
    special = ip.is_link_local or ip.is_multicast or ip.is_unspecified
    return special or any(ip in network for network in _METADATA)
