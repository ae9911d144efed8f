"""Browser sessions. They are in the database, so any replica serves them, and they end with their token."""

import secrets

from gpudoctor.coordinator.refusals import NotSignedIn
from gpudoctor.coordinator.store import Store, audit
from gpudoctor.coordinator.store.tokens import Caller, digest, identify

LIFETIME_S = 12 * 3600
MOST_PER_TOKEN = 1000


def begin(store: Store, caller: Caller, address: str, earlier: str = "") -> str:
    """The secret of a new session, which ends the browser's `earlier` one."""
    secret = secrets.token_urlsafe(32)
    with store.database.write() as session:
        session.run("DELETE FROM sessions WHERE digest = :digest", digest=digest(earlier))
        session.run(
            """DELETE FROM sessions WHERE expires_at <= NOW() OR (token_id = :token_id AND expires_at <=
                   (SELECT expires_at FROM sessions WHERE token_id = :token_id
                    ORDER BY expires_at DESC LIMIT 1 OFFSET :others))""",
            token_id=caller.id,
            others=MOST_PER_TOKEN - 1,
        )
        session.run(
            """INSERT INTO sessions (digest, token_id, expires_at)
               VALUES (:digest, :token_id, NOW() + :lifetime_s)""",
            digest=digest(secret),
            token_id=caller.id,
            lifetime_s=LIFETIME_S,
        )
        audit.record(session, str(caller), "web.sign-in", caller.id, f"from {address}")
    return secret


def resume(store: Store, secret: str) -> Caller:
    with store.database.read() as session:
        token = session.one(
            """SELECT tokens.digest FROM sessions JOIN tokens ON tokens.id = sessions.token_id
               WHERE sessions.digest = :digest AND sessions.expires_at > NOW()""",
            digest=digest(secret),
        )
    if token is None:
        raise NotSignedIn("You are not signed in.")
    return identify(store, token.digest)


def end(store: Store, caller: Caller, secret: str) -> None:
    with store.database.write() as session:
        session.run("DELETE FROM sessions WHERE digest = :digest", digest=digest(secret))
        audit.record(session, str(caller), "web.sign-out", caller.id)
