"""The service's settings. Each is read from the environment as STARCAST_<NAME>."""

import ipaddress
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from starcast_core.options import DEFAULT_DB


@lru_cache(256)
def is_loopback(host: str) -> bool:
    """Whether this address or host name can mean only this machine."""
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _loopback_if_address(value: Any) -> Any:
    """Compose passes the address that it publishes on: turn that into whether it is loopback."""
    is_address = isinstance(value, str) and ("." in value or ":" in value)
    return is_loopback(value) if is_address else value


def _without_last_slash(path: Any) -> Any:
    return path.rstrip("/") if isinstance(path, str) else path


def _split(value: Any) -> Any:
    if isinstance(value, str):
        return [word.strip() for word in value.split(",") if word.strip()]
    return value


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="STARCAST_", env_ignore_empty=True, hide_input_in_errors=True
    )

    database_url: str = Field(DEFAULT_DB, repr=False)
    api_keys: Words = Field((), repr=False, description="Keys that may read and write.")
    read_keys: Words = Field((), repr=False, description="Keys that may only read.")
    allowed_hosts: Words = Field((), description="Host names to answer to, besides loopback's.")
    cors_origins: Words = Field((), description="Origins whose pages may call the service.")
    published_on_loopback: Annotated[bool, BeforeValidator(_loopback_if_address)] = Field(
        False, description="Listen widely with no keys, in a container published on loopback."
    )
    root_path: Annotated[str, BeforeValidator(_without_last_slash)] = Field(
        "", pattern=r"^(/[A-Za-z0-9._~-]+)*$", description="The sub-path to serve under, as /recs."
    )
    log_requests: Literal["notable", "all"] = Field(
        "notable", description="Notable requests need a full key, fail or take over a second."
    )
    max_pending_writes: int = Field(1000, ge=1, description="Requests that wait, in each worker.")
    metrics_dir: str | None = Field(None, description="Where workers pool their metrics.")

    @property
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.read_keys)
