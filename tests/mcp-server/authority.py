"""An OAuth server that approves every login. The SDK checks PKCE, the redirect address and the client's secret."""

import secrets
import time
from pathlib import Path
from typing import Any

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyHttpUrl

Client = OAuthClientInformationFull


class Authority:
    """An access token is good while the file `token` holds it, so a test ends one by removing that file.

    Clients and refresh tokens outlast a restart, as at a real server.
    """

    def __init__(self, marks: Path) -> None:
        self.token_file = marks / "token"
        self.marks = marks
        self.codes: dict[str, AuthorizationCode] = {}

    def settings(self, origin: str, path: str) -> dict[str, Any]:
        auth = AuthSettings(
            issuer_url=AnyHttpUrl(origin),
            resource_server_url=AnyHttpUrl(f"{origin}/{path}"),
            client_registration_options=ClientRegistrationOptions(enabled=True),
            validate_token_resource=False,
        )
        return {"auth": auth, "auth_server_provider": self}

    async def get_client(self, client_id: str) -> Client | None:
        file = self.record("client", client_id)
        return Client.model_validate_json(file.read_text()) if file.exists() else None

    async def register_client(self, client_info: Client) -> None:
        self.record("client", client_info.client_id).write_text(client_info.model_dump_json())

    async def authorize(self, client: Client, params: AuthorizationParams) -> str:
        code = secrets.token_hex()
        self.codes[code] = AuthorizationCode(
            code=code,
            scopes=[],
            expires_at=time.time() + 600,
            client_id=client.client_id,
            code_challenge=params.code_challenge,
            redirect_uri=params.redirect_uri,
            redirect_uri_provided_explicitly=params.redirect_uri_provided_explicitly,
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client: Client, authorization_code: str) -> AuthorizationCode | None:
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client: Client, authorization_code: AuthorizationCode) -> OAuthToken:
        return self.issue(client)

    async def load_refresh_token(self, client: Client, refresh_token: str) -> RefreshToken | None:
        file = self.record("refresh", refresh_token)
        if not file.exists():
            return None
        file.unlink()
        return RefreshToken(token=refresh_token, client_id=client.client_id, scopes=[])

    async def exchange_refresh_token(self, client: Client, token: RefreshToken, scopes: list[str]) -> OAuthToken:
        return self.issue(client)

    async def load_access_token(self, token: str) -> AccessToken | None:
        is_good = self.token_file.exists() and self.token_file.read_text() == token
        return AccessToken(token=token, client_id="any", scopes=[]) if is_good else None

    def issue(self, client: Client) -> OAuthToken:
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.token_file.write_text(access)
        self.record("refresh", refresh).touch()
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    def record(self, kind: str, name: str) -> Path:
        return self.marks / f"{kind}-{name.encode().hex()}"
