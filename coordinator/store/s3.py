"""Blobs in an S3 bucket: s3://BUCKET/PREFIX, with `?endpoint=URL` and `?region=NAME` where needed."""

import contextlib
import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, parse_qsl, unquote

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, IncompleteReadError, ResponseStreamingError
from urllib3.exceptions import SSLError

from gpudoctor.coordinator.refusals import Unavailable
from gpudoctor.coordinator.store.blobs import KINDS, MissingBlob, disk_errors
from gpudoctor.coordinator.store.database import CONNECTIONS
from gpudoctor.errors import UsageError
from gpudoctor.text import suggest

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

OPTIONS = ("endpoint", "region")
SINGLE_PUT_BYTES = 8 << 20
ATTEMPTS = 3
_CHECK_KEY = "write-check"
_BROKEN_BODY = (IncompleteReadError, ResponseStreamingError, SSLError)
# On some Amazon instances boto3 would choose another client, which may ignore our settings.
_IN_PARTS = TransferConfig(preferred_transfer_client="classic")


class S3Blobs:
    piece_bytes = 1 << 20

    def __init__(self, url: SplitResult) -> None:
        self.staging = Path(tempfile.gettempdir())
        self._bucket = url.netloc
        self._prefix = f"{unquote(url.path).strip('/')}/".lstrip("/")
        self._options = dict(parse_qsl(url.query, keep_blank_values=True))
        self.place = f"s3://{self._bucket}/{self._prefix} at {self._options.get('endpoint')}"
        for name in self._options:
            if name not in OPTIONS:
                raise UsageError(f"The blob URL has the unknown option '{name}'.", suggest(name, OPTIONS))

    @functools.cached_property
    def _client(self) -> "S3Client":
        config = Config(
            max_pool_connections=CONNECTIONS,
            connect_timeout=5,
            read_timeout=30,
            retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
        )
        if endpoint := self._options.get("endpoint"):
            # Many servers other than Amazon's refuse the checksums that boto3 adds by default.
            plain = Config(
                request_checksum_calculation="when_required", response_checksum_validation="when_required"
            )
            config = config.merge(plain)
        return boto3.session.Session().client(
            "s3", endpoint_url=endpoint, region_name=self._options.get("region"), config=config
        )

    def check(self) -> None:
        """Writes too, or credentials that may only read would not show until the first job ends."""
        with self._errors():
            self._client.head_bucket(Bucket=self._bucket)
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + _CHECK_KEY, Body=b"gpudoctor")
        self.delete(_CHECK_KEY)

    def holds_any(self) -> bool:
        with self._errors():
            first = functools.partial(self._client.list_objects_v2, Bucket=self._bucket, MaxKeys=1)
            return any(first(Prefix=f"{self._prefix}{kind}/").get("Contents") for kind in KINDS)

    def put(self, key: str, path: Path) -> None:
        with disk_errors(), self._errors():
            if path.stat().st_size <= SINGLE_PUT_BYTES:
                self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=path.read_bytes())
            else:
                self._client.upload_file(str(path), self._bucket, self._prefix + key, Config=_IN_PARTS)

    def read(self, key: str, offset: int, size: int) -> bytes:
        if not size:  # No range can be empty.
            return b""
        with self._errors():
            # boto3 repeats a request that fails, but not one whose reply breaks off.
            for _ in range(ATTEMPTS - 1):
                with contextlib.suppress(*_BROKEN_BODY):
                    return self._read_once(key, offset, size)
            return self._read_once(key, offset, size)

    def delete(self, key: str) -> None:
        # Amazon deletes an absent key without complaint, but some other servers do not.
        with self._errors(), contextlib.suppress(self._client.exceptions.NoSuchKey):
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    def _read_once(self, key: str, offset: int, size: int) -> bytes:
        span = f"bytes={offset}-{offset + size - 1}"
        try:
            reply = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key, Range=span)
        except ClientError as error:
            # The second is the answer for an object that ends before `offset`.
            if error.response.get("Error", {}).get("Code") in ("NoSuchKey", "InvalidRange"):
                raise MissingBlob(key) from None
            raise
        with contextlib.closing(reply["Body"]) as body:
            # A server may answer a range that passes the end with the whole object.
            is_from_offset = offset == 0 or "ContentRange" in reply
            if not is_from_offset or reply.get("ContentLength", size) != size:
                raise MissingBlob(key)
            content = body.read()
        if len(content) != size:
            raise MissingBlob(key)
        return content

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, Boto3Error, ClientError, SSLError, ValueError) as error:
            raise Unavailable(
                f"The coordinator cannot use the S3 bucket '{self._bucket}': {str(error).rstrip('.')}.",
                "Check the bucket, its endpoint and region, and that the credentials (AWS_ACCESS_KEY_ID and"
                " AWS_SECRET_ACCESS_KEY) may list it, and get, put and delete its objects.",
            ) from error
