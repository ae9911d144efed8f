"""The command that makes a token for this very coordinator."""

import os
import shlex

from gpudoctor.coordinator.settings import CoordinatorSettings
from gpudoctor.coordinator.store.engines import database_url


def token_command(settings: CoordinatorSettings, role: str) -> str:
    """Anyone may see it, so a database server's address and password are left to the environment."""
    url = database_url(settings)
    if not settings.database_url:
        where = f"--data-dir {shlex.quote(str(settings.data_dir.absolute()))}"
    elif url.drivername == "sqlite":
        where = f"--database-url {shlex.quote(f'sqlite:///{os.path.abspath(str(url.database))}')}"
    else:
        where = '--database-url "${GPUDOCTOR_DATABASE_URL:?set it as for gpudoctor serve}"'
    return f"gpudoctor token create --role {role} {where}"
