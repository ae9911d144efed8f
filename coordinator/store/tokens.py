"""Tokens, and who is calling. Only a token's SHA-256 is stored: it is random, so no slow hash is needed."""

import hashlib
import os
import re
import secrets
from dataclasses import dataclass
from typing import Literal

from gpudoctor.coordinator.refusals import NotFound, NotSignedIn, StateConflict
from gpudoctor.coordinator.store import Store, audit, states
from gpudoctor.errors import UsageError
from gpudoctor.remote.protocol import Role

TOKEN_PREFIX = "gpd_"
_NEW_TOKEN = "Ask for a new one, made with 'gpudoctor token create'."


@dataclass(frozen=True)
class Caller:
    """A token, or with the role `host` an enrolled host."""

    id: str
    name: str
    role: Role | Literal["host"]

    def __str__(self) -> str:
        return f"host {self.name}" if self.role == "host" else f"{self.name} (token {self.id})"


@dataclass
class Token:
    id: str
    name: str
    role: Role
    status: Literal["active", "expired", "revoked"]
    created_at: float
    expires_at: float | None
    revoked_at: float | None


_STATUS = """CASE WHEN revoked_at IS NOT NULL THEN 'revoked'
    WHEN expires_at <= NOW() THEN 'expired' ELSE 'active' END"""


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_token(
    store: Store, actor: str, role: Role, name: str | None = None, lifetime_s: float | None = None
) -> tuple[str, str]:
    """The new token's id and its secret, which cannot be had again."""
    token_id, secret = os.urandom(4).hex(), TOKEN_PREFIX + secrets.token_hex(32)
    name = f"{role}-{token_id}" if name is None else name
    if not re.fullmatch(r"\w[\w .@+-]{0,63}", name):
        raise UsageError(
            f"{name!r} cannot name a token.", "Use up to 64 letters, digits, spaces and . @ + - _"
        )
    with store.database.write() as session:
        session.run(
            """INSERT INTO tokens (id, digest, name, role, created_at, expires_at)
               VALUES (:id, :digest, :name, :role, NOW(), NOW() + :lifetime_s)""",
            id=token_id,
            digest=digest(secret),
            name=name,
            role=role,
            lifetime_s=lifetime_s,
        )
        audit.record(session, actor, "token.create", token_id, f"{name}, role {role}")
    return token_id, secret


def list_tokens(store: Store) -> list[Token]:
    with store.database.read() as session:
        rows = session.all(
            f"""SELECT id, name, role, {_STATUS}, created_at, expires_at, revoked_at
                FROM tokens ORDER BY created_at"""
        )
    return [Token(*row) for row in rows]


def revoke_token(store: Store, actor: str, which: str) -> Token:
    """`which` is an id, the token itself, or a name that only one active token has.

    Its jobs that have not started are cancelled.
    """
    with store.database.write() as session:
        rows = session.all(f"SELECT id, name, digest, {_STATUS} AS status FROM tokens")
        named = [row for row in rows if which in (row.id, row.name) or row.digest == digest(which)]
        found = [row for row in named if row.status == "active"] or named[:1]
        if not found:
            raise NotFound("No token has that id or name.", "See 'gpudoctor token list'.")
        if len(found) > 1:
            ids = ", ".join(row.id for row in found)
            raise StateConflict(f"{len(found)} tokens are named '{which}'.", f"Give one id: {ids}.")
        token = found[0]
        if session.run(
            "UPDATE tokens SET revoked_at = NOW() WHERE id = :id AND revoked_at IS NULL", id=token.id
        ):
            audit.record(session, actor, "token.revoke", token.id, token.name)
            states.cancel_for_revoked_tokens(session)
    return next(listed for listed in list_tokens(store) if listed.id == token.id)


def identify(store: Store, secret_digest: str) -> Caller:
    with store.database.read() as session:
        row = session.one(
            f"""SELECT id, name, role, {_STATUS} FROM tokens WHERE digest = :digest
                UNION ALL SELECT id, name, 'host', 'active' FROM hosts WHERE digest = :digest""",
            digest=secret_digest,
        )
    if row is None:
        raise NotSignedIn("The coordinator does not know this token.", f"Check GPUDOCTOR_TOKEN. {_NEW_TOKEN}")
    caller_id, name, role, status = row
    if status != "active":
        raise NotSignedIn(f"This token is {status}.", _NEW_TOKEN, reason=f"token-{status}")
    return Caller(caller_id, name, role)
