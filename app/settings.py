"""What the environment can set."""

from pathlib import Path

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LATECALL_", env_ignore_empty=True, frozen=True)

    database_url: str = "sqlite:///latecall.db"
    models_dir: Path = Path("models")
    admin_key: SecretStr | None = None
    simulated: bool = False
    """Labels the API's documentation and the console as showing simulated data."""
