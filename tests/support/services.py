"""Real PostgreSQL and S3 servers, private to one test run and on loopback only."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

from support import free_port, require, wait_until

# Explicit, so that no client looks further for credentials or settings.
S3_ENV = {
    "AWS_ACCESS_KEY_ID": "test-key",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "NO_PROXY": "127.0.0.1",
}


class Postgres:
    """It keeps its port when it is started again. `settings` are the server's."""

    def __init__(self, directory, **settings):
        versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._programs = require("initdb", *versions).resolve().parent
        self._directory, self._port = directory, free_port()
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        self._as_user = {"cwd": directory}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            os.chown(directory, 65534, 65534)
            self._as_user |= {"user": 65534, "group": 65534, "extra_groups": []}
        initdb = [self._programs / "initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8"]
        subprocess.run(
            [*initdb, "--no-locale", "--no-sync"], check=True, capture_output=True, **self._as_user
        )

    def start(self):
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        argv = [self._programs / "postgres", "-D", "data", "-p", str(self._port), *options]
        log = self._directory / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(argv, stdout=output, stderr=output, **self._as_user)

        def answers():
            assert self.process.poll() is None, log.read_text()
            ask = [self._programs / "pg_isready", "-q", "-d", self._url("postgres")]
            return subprocess.run(ask).returncode == 0

        wait_until(answers, 60, "PostgreSQL")

    def crash(self):
        """Stop without a checkpoint, so that the next start has to recover."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(30)

    def new_database(self, options=""):
        import psycopg

        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://test@127.0.0.1:{self._port}/{database}"


@contextlib.contextmanager
def running_postgres(**settings):
    # Not under pytest's directory, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="gpudoctor-postgres-") as directory:
        server = Postgres(Path(directory), **settings)
        try:
            server.start()
            yield server
        finally:
            server.crash()


class S3:
    """SeaweedFS with one bucket."""

    bucket = "gpudoctor"

    def __init__(self, port):
        import boto3
        from botocore.config import Config

        self.endpoint = f"http://127.0.0.1:{port}"
        self.client = boto3.session.Session().client(
            "s3",
            endpoint_url=self.endpoint,
            region_name="us-east-1",
            aws_access_key_id=S3_ENV["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=S3_ENV["AWS_SECRET_ACCESS_KEY"],
            config=Config(retries={"total_max_attempts": 1}, read_timeout=20, proxies={}),
        )

    def new_url(self):
        return f"s3://{self.bucket}/{uuid.uuid4().hex}?endpoint={self.endpoint}&region=us-east-1"

    def keys(self, url):
        prefix = url.partition("?")[0].rpartition("/")[2]
        found = self.client.list_objects_v2(Bucket=self.bucket, Prefix=prefix).get("Contents", [])
        return [entry["Key"].partition("/")[2] for entry in found]

    def takes_objects(self):
        from botocore.exceptions import BotoCoreError, ClientError

        with contextlib.suppress(BotoCoreError, ClientError):
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=self.bucket)
            return self.client.put_object(Bucket=self.bucket, Key="ready", Body=b"ready")
        return False


@contextlib.contextmanager
def running_s3():
    weed, directory = require("weed"), Path(tempfile.mkdtemp(prefix="gpudoctor-s3-"))
    key = {"accessKey": S3_ENV["AWS_ACCESS_KEY_ID"], "secretKey": S3_ENV["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "test", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    options = {
        **ports,
        **dict.fromkeys(("ip", "ip.bind", "s3.ip.bind"), "127.0.0.1"),
        "dir": directory,
        "s3": "true",
        "s3.config": directory / "s3.json",
        "s3.port.iceberg": 0,
        "s3.localSocket": directory / "s3.sock",
        "filer.localSocket": directory / "filer.sock",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 32,
    }
    argv = [weed, f"-logdir={directory}", "server", *(f"-{name}={value}" for name, value in options.items())]
    with (directory / "log").open("wb") as log:
        process = subprocess.Popen(argv, cwd=directory, env={"HOME": str(directory)}, stdout=log, stderr=log)
    try:
        server = S3(ports["s3.port"])

        def answers():
            assert process.poll() is None, (directory / "log").read_text()
            return server.takes_objects()

        wait_until(answers, 90, "SeaweedFS")
        yield server
    finally:
        process.kill()
        process.wait()
        shutil.rmtree(directory)
        for name, port in ports.items():  # It has no option to put these elsewhere.
            Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)
