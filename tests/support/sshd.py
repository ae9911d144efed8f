"""A real sshd on loopback, with keys and a home directory of its own."""

import contextlib
import getpass
import os
import subprocess
from pathlib import Path

from support import free_port, require, wait_until


class LoopbackHost:
    """`box` in its `config`."""

    def __init__(self, directory):
        self.directory, self.port = directory, free_port()
        self.home, self.config = directory / "home", directory / "ssh_config"
        self.home.mkdir()
        self.cache = self.home / ".cache/gpudoctor/ssh"
        self.flags = ["--ssh", "box", "--ssh-config", str(self.config)]
        self.configure()
        for name in ("host_key", "user_key"):
            keygen = [require("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", directory / name]
            subprocess.run(keygen, check=True, timeout=60)
        host_key = (directory / "host_key.pub").read_text()
        (directory / "known_hosts").write_text(f"test-host {host_key}")
        (directory / "sshd_config").write_text(
            f"""ListenAddress 127.0.0.1:{self.port}
            HostKey {directory}/host_key
            AuthorizedKeysFile {directory}/user_key.pub
            PidFile none
            StrictModes no
            UsePAM no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            PermitUserRC no
            PermitOpen 127.0.0.1:{self.port}
            MaxStartups 100
            AcceptEnv *
            SetEnv HOME={self.home} "PATH={os.environ["PATH"]}"
            """
        )

    def configure(self, first_lines="", **env):
        """`first_lines` override the rest. `env` is what logins get, as if from the host's own set-up."""
        env = {"LANG": "C", **env}
        self.config.write_text(
            f"""{first_lines}
            Host *
            HostName 127.0.0.1
            Port {self.port}
            User {getpass.getuser()}
            IdentityFile {self.directory}/user_key
            IdentitiesOnly yes
            IdentityAgent none
            HostKeyAlias test-host
            UserKnownHostsFile {self.directory}/known_hosts
            GlobalKnownHostsFile /dev/null
            StrictHostKeyChecking yes
            BatchMode yes
            KexAlgorithms curve25519-sha256
            SetEnv {" ".join(f'{name}="{value}"' for name, value in env.items())}
            """
        )


@contextlib.contextmanager
def running_sshd(directory):
    host, log = LoopbackHost(directory), directory / "sshd.log"
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # For privilege separation.
    with subprocess.Popen([require("sshd"), "-D", "-f", directory / "sshd_config", "-E", log]) as process:
        try:
            wait_until(lambda: log.exists() and "listening" in log.read_text(), what="sshd")
            yield host
        finally:
            process.terminate()
