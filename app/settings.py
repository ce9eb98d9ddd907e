"""What the environment can set."""

from pathlib import Path

from pydantic import HttpUrl, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

_SHORTEST_ADMIN_KEY = 16


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="LATECALL_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    database_url: str = "sqlite:///latecall.db"
    models_dir: Path = Path("models")
    admin_key: SecretStr | None = None
    webhook_proxy: HttpUrl | None = None
    simulated: bool = False
    """Labels the API's documentation and the console as showing simulated data."""

    @field_validator("admin_key")
    @classmethod
    def _cannot_be_guessed(cls, key: SecretStr | None) -> SecretStr | None:
        if key and len(key.get_secret_value()) < _SHORTEST_ADMIN_KEY:
            raise ValueError(
                f"LATECALL_ADMIN_KEY must have at least {_SHORTEST_ADMIN_KEY} characters, because "
                "it opens every customer's contact details. Make one with `openssl rand -hex 24`"
            )
        return key
