"""The keys of the `[opcua]` table."""

from typing import Self

from pydantic import Field, model_validator

from service.addresses import is_loopback
from service.config import ConfigPath, SecretPath, Section


class OpcUaSettings(Section):
    """Where the server listens, and who may connect."""

    host: str = "127.0.0.1"
    port: int = Field(default=4840, ge=0, le=65535)
    hold_seconds: float = Field(default=5, gt=0)
    username: str | None = Field(default=None, min_length=1)
    password_file: SecretPath | None = None
    clients_dir: ConfigPath | None = None
    """Holds the certificate of each client that may connect."""
    certificate: ConfigPath | None = None
    key: SecretPath | None = None
    """With neither, the server signs a certificate of its own."""

    @property
    def is_secured(self) -> bool:
        """Whether clients must prove who they are, over an encrypted channel."""
        return bool(self.password_file or self.clients_dir)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.username is None) != (self.password_file is None):
            raise ValueError("username and password_file go together")
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        if not self.is_secured and (self.certificate or not is_loopback(self.host)):
            raise ValueError(
                f"anyone who reaches {self.host} could trigger the station; "
                "set clients_dir, or username and password_file"
            )
        return self
