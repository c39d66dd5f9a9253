"""TLS settings and tokens. Their files are read for each call, so that they can rotate."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from whittle_onnx._errors import OptionError
from whittle_onnx._types import PathArgument


@dataclass(frozen=True)
class Credentials:
    tls: bool
    tls_ca: PathArgument | None
    tls_cert: PathArgument | None
    tls_key: PathArgument | None
    token: str | None = field(repr=False)
    token_file: PathArgument | None

    def __post_init__(self) -> None:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise OptionError("tls_cert and tls_key go together; give both or neither", "OPTION_INVALID")

    def files(self) -> list[Path]:
        return [Path(path) for path in (self.tls_ca, self.tls_cert, self.tls_key, self.token_file) if path is not None]

    def for_channel(self) -> grpc.ChannelCredentials | None:
        """None for plaintext."""
        if not (self.tls or self.tls_ca or self.tls_cert):
            return None
        return grpc.ssl_channel_credentials(*map(_read_pem, (self.tls_ca, self.tls_key, self.tls_cert)))

    def flags(self) -> list[str]:
        """For `whittle`, which takes the token from its environment."""
        files = {"tls-ca": self.tls_ca, "tls-cert": self.tls_cert, "tls-key": self.tls_key}
        files["token-file"] = self.token_file if self.token is None else None
        return ["--tls"] * self.tls + [
            f"--{flag}={os.fspath(path)}" for flag, path in files.items() if path is not None
        ]

    def metadata(self) -> list[tuple[str, str]]:
        token = self.read_token()
        return [("authorization", f"Bearer {token}")] if token else []

    def read_token(self) -> str:
        token = self._find_token().strip()
        # gRPC would refuse it too, with the token in its message.
        if not (token.isascii() and token.isprintable()):
            raise OptionError("the token is not one line of ASCII; check where it came from", "OPTION_INVALID")
        return token

    def _find_token(self) -> str:
        if self.token is not None:
            return self.token
        if self.token_file is None:
            return os.environ.get("WHITTLE_TOKEN", "")
        lines = Path(self.token_file).read_text(encoding="utf-8-sig", errors="replace").splitlines()
        tokens = [line for line in map(str.strip, lines) if line and not line.startswith("#")]
        if not tokens:
            raise OptionError(f"{os.fspath(self.token_file)!r} holds no token; put one in it", "OPTION_INVALID")
        return tokens[0]


def _read_pem(path: PathArgument | None) -> bytes | None:
    if path is None:
        return None
    content = Path(path).read_bytes()
    if b"-----BEGIN " not in content:
        raise OptionError(f"{os.fspath(path)!r} is not in PEM format; convert it with openssl", "OPTION_INVALID")
    return content
