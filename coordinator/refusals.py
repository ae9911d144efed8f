"""Requests that the coordinator turns down, each with its HTTP status."""

from gpudoctor.errors import GpuDoctorError


class Refusal(GpuDoctorError):
    status = 400
    reason = "bad-request"


class NotSignedIn(Refusal):
    status = 401
    reason = "bad-token"


class Forbidden(Refusal):
    status = 403
    reason = "forbidden"


class NotFound(Refusal):
    status = 404
    reason = "not-found"


class Stalled(Refusal):
    status = 408
    reason = "upload-stalled"


class StateConflict(Refusal):
    status = 409
    reason = "conflict"


class WrongOffset(StateConflict):
    reason = "wrong-offset"

    def __init__(self, offset: int) -> None:
        super().__init__(f"The transcript ends at byte {offset}.", "Send it from there.")
        self.offset = offset


class TooLarge(Refusal):
    status = 413
    reason = "too-large"

    def __init__(self, what: str, limit: int, setting: str | None = None, unit: str = "bytes") -> None:
        fix = f"Send less, or have the coordinator's {setting} raised." if setting else "Send less."
        super().__init__(f"{what} passes the limit of {limit:,} {unit}.", fix)
        self.limit = limit


class TooMany(Refusal):
    status = 429


class Unavailable(Refusal):
    status = 503
    reason = "store-unavailable"


class DiskFull(Refusal):
    status = 507
    reason = "disk-full"

    def __init__(self) -> None:
        super().__init__("The coordinator's disk is full.", "Free space there, or lower its keep_bytes.")


class StoreFull(Refusal):
    status = 507
    reason = "store-full"


class DamagedDatabase(Unavailable):
    reason = "store-damaged"

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The coordinator's database is damaged: {cause}.",
            "Stop the coordinator, and restore a backup into a new directory with 'gpudoctor store restore'.",
        )


# Released names.
Conflict = StateConflict
