"""HTTP to the coordinator, for clients and agents. Every failure becomes a clear error."""

import contextlib
import hashlib
import os
import random
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import httpx

from gpudoctor import __version__
from gpudoctor.errors import GpuDoctorError, UsageError
from gpudoctor.records import RecordError, from_json, to_json
from gpudoctor.remote.address import ConnectionSettings, authorities, checked_url, proxy_for
from gpudoctor.remote.protocol import API_PREFIX, PROBLEM_HEADER, PROTOCOL, PROTOCOL_HEADER, Problem

T = TypeVar("T")

CONNECT_TIMEOUT_S = 5.0
REPLY_TIMEOUT_S = 20.0
TRANSFER_TIMEOUT_S = 300.0
SLOWEST_BYTES_PER_S = 1024
"""httpx times each read but not a whole reply, so one that trickles more slowly than this is given up."""
REPLY_LIMIT_BYTES = 256 << 20
_PROBLEM_LIMIT_BYTES = 1 << 20
_OUTAGE_STATUSES = (408, 500, 502, 503, 504)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


class RefusedError(GpuDoctorError):
    """The coordinator answered, and said no."""

    def __init__(self, status: int, problem: Problem) -> None:
        super().__init__(problem.message, problem.remedy, reason=problem.reason)
        self.status = status
        self.offset = problem.offset


class UnreachableError(GpuDoctorError):
    """The coordinator gave no answer, so the same call may work later. Unless `sent`, it heard nothing."""

    reason = "coordinator-unreachable"

    def __init__(self, message: str, remedy: str, *, sent: bool, reason: str | None = None) -> None:
        super().__init__(message, remedy, reason=reason)
        self.sent = sent


class CutReplyError(UnreachableError):
    """The connection ended in the middle of a reply, as it does for a file that turns out damaged."""


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


def pauses(longest_s: float) -> Iterator[float]:
    """Growing waits between tries, spread so that a fleet does not come back all at once."""
    pause = 0.05
    while True:
        yield pause * random.uniform(0.5, 1.0)
        pause = min(pause * 2, longest_s)


class Connection:
    """Each call is one try. It may be shared between threads."""

    def __init__(self, settings: ConnectionSettings, token: str) -> None:
        url = checked_url(settings)
        proxy = proxy_for(url)
        self.url = str(url).rstrip("/")
        self._route = f"{self.url} through the proxy {proxy.netloc.decode()}" if proxy else self.url
        headers = {
            "Authorization": f"Bearer {token}",
            "User-Agent": f"gpudoctor/{__version__}",
            PROTOCOL_HEADER: str(PROTOCOL),
            # httpx would expand a compressed reply with no limit.
            "Accept-Encoding": "identity",
        }
        try:
            self._http = httpx.Client(
                base_url=self.url + API_PREFIX,
                headers=headers,
                verify=authorities(url, settings.ca_file),
                proxy=proxy,
                trust_env=False,
                # With the usual limit of 100, a heartbeat could wait behind uploads.
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
            )
        except (ImportError, ValueError):
            raise UsageError(
                f"Reaching {self._route} needs support for SOCKS.",
                f"Run: pip install --upgrade 'httpx[socks]'. Or add {url.host} to NO_PROXY.",
            ) from None

    def close(self) -> None:
        self._http.close()

    def send(self, method: str, path: str, body: object = None, **options: Any) -> Reply:
        """`body` goes as JSON. `options` are `held_s`, and httpx's `params`, `headers` and `content`."""
        if body is not None:
            options["content"] = to_json(body)
            options["headers"] = {"Content-Type": "application/json", **options.get("headers", {})}
        with self._open(method, path, **options) as response:
            content = b"".join(self._read(response, REPLY_LIMIT_BYTES))
        return Reply(response.status_code, response.headers, content)

    def tell(self, method: str, path: str, body: object = None, **options: Any) -> None:
        """As `send`, for a call whose only answer is 204. A 200 would be some other server's."""
        if (status := self.send(method, path, body, **options).status) != 204:
            raise self.wrong_server(status)

    def wrong_server(self, status: int) -> UnreachableError:
        """For a reply that the coordinator cannot have sent. Like any outage, it may pass."""
        answer = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
        return UnreachableError(
            f"What answered at {self._route} is not a gpudoctor coordinator: it said {answer}.",
            "Check GPUDOCTOR_URL, and any proxy in between.",
            sent=status >= 500,
            reason="unexpected-reply",
        )

    def parse(self, kind: type[T], reply: Reply) -> T:
        return from_json(kind, reply.content, f"The reply from {self.url}")

    def download(self, path: str, target: Path, sha256: str, limit_bytes: int, **options: Any) -> None:
        """`target` appears only once it is whole and has the promised hash."""
        partial = target.with_name(f".{os.urandom(8).hex()}.partial")
        digest = hashlib.sha256()
        try:
            with self._open("GET", path, **options) as response, partial.open("xb") as file:
                for chunk in self._read(response, limit_bytes):
                    digest.update(chunk)
                    file.write(chunk)
            if digest.hexdigest() != sha256:
                raise damaged_download(target)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _open(self, method: str, path: str, *, held_s: float = 0, **options: Any) -> Iterator[httpx.Response]:
        """A successful reply, unread. `held_s` is how long the coordinator may hold it back."""
        timeout = httpx.Timeout(REPLY_TIMEOUT_S + held_s, connect=CONNECT_TIMEOUT_S)
        try:
            request = self._http.build_request(method, path, timeout=timeout, **options)
        except (httpx.InvalidURL, UnicodeError):
            raise UsageError("An id, name or filter is too long, or not UTF-8.", "Check it.") from None
        try:
            with contextlib.closing(self._http.send(request, stream=True)) as response:
                if not response.is_success:
                    raise self._refusal(response)
                if response.headers.get("Content-Type", "").startswith("text/"):
                    raise self._unexpected(response)
                yield response
            # httpx leaves a cycle here, which would keep each large body until the next garbage collection.
            response.stream = httpx.ByteStream(b"")
        except httpx.RequestError as error:
            raise self._failure(error) from None

    def _read(self, response: httpx.Response, limit_bytes: int) -> Iterator[bytes]:
        size, began = 0, time.monotonic()
        for chunk in response.iter_raw():
            size += len(chunk)
            if size > limit_bytes:
                raise GpuDoctorError(
                    f"The reply from {response.url} passed the limit of {limit_bytes:,} bytes.",
                    "If this repeats, tell the coordinator's operator.",
                    reason="too-large",
                )
            if time.monotonic() - began > REPLY_TIMEOUT_S + size / SLOWEST_BYTES_PER_S:
                raise self._unreachable("its reply comes too slowly", sent=True)
            yield chunk

    def _refusal(self, response: httpx.Response) -> GpuDoctorError:
        content = b"".join(self._read(response, _PROBLEM_LIMIT_BYTES))
        try:
            problem = from_json(Problem, content or response.headers.get(PROBLEM_HEADER, ""))
        except RecordError:
            return self._unexpected(response)
        if response.status_code in _OUTAGE_STATUSES:
            # It answered, so its own words are the cause. The call may still work later.
            message = f"The coordinator at {self.url} cannot do this now. {problem.message}"
            reason = problem.reason if problem.reason == "store-damaged" else None
            return UnreachableError(message, problem.remedy or "Try again.", sent=True, reason=reason)
        if problem.message == "Not Found.":  # No route matched.
            problem.message = f"{self.url} has no {response.url.path}."
            problem.remedy = "Set GPUDOCTOR_URL to just what 'gpudoctor serve' printed, with no path added."
        return RefusedError(response.status_code, problem)

    def _unexpected(self, response: httpx.Response) -> GpuDoctorError:
        """Something else answered. A proxy may say 404, 401 or 200 while the coordinator is away."""
        status = response.status_code
        if status in _OUTAGE_STATUSES:
            return self._unreachable(f"a proxy answered {status} {response.reason_phrase}".strip(), sent=True)
        error = self.wrong_server(status)
        if status == 413:
            fix = "Have the proxy in front of the coordinator allow larger requests."
            return RefusedError(status, Problem("too-large", error.message, fix))
        if response.has_redirect_location:
            location = response.headers["Location"].partition(API_PREFIX)[0][:200]
            error.remedy = f"It redirects to {location}. If that is the coordinator, set GPUDOCTOR_URL to it."
        return error

    def _failure(self, error: httpx.RequestError) -> GpuDoctorError:
        cause = str(error) or type(error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            return GpuDoctorError(
                f"The certificate of {self.url} is not trusted: {cause}.",
                "Name its authority with --ca-file, and use the host name that is in it.",
                reason="untrusted-certificate",
            )
        sent = not isinstance(error, _NEVER_SENT)
        if re.search(r"wrong version number|record layer failure", cause) and not sent:
            cause = "it does not speak TLS, so its address may start with http://"
        if "without sending complete message body" in cause:
            message = f"The reply from {self._route} broke off."
            fix = "Try again. If it repeats, the coordinator's log has the cause."
            return CutReplyError(message, fix, sent=True)
        return self._unreachable(cause, sent=sent)

    def _unreachable(self, cause: str, *, sent: bool) -> UnreachableError:
        return UnreachableError(
            f"Cannot reach the coordinator at {self._route}: {cause.rstrip('.')}.",
            "Check GPUDOCTOR_URL, and that 'gpudoctor serve' runs there.",
            sent=sent,
        )


def damaged_download(target: Path) -> GpuDoctorError:
    return GpuDoctorError(
        f"The download of {target.name} is incomplete, or does not have its SHA-256.",
        "Try again; if it repeats, the coordinator's copy is damaged.",
        reason="bad-checksum",
    )
