"""A host that speaks the agent's side of the protocol one request at a time, and jobs for it."""

import hashlib
import uuid

from gpudoctor.checks.report import PURPOSES, CheckResult, Gpu, Report
from gpudoctor.records import to_data
from gpudoctor.remote.protocol import ATTEMPT_TOKEN_HEADER, Offer

CLEAN = {"kind": "run", "verdict": "clean", "reason": "no-findings", "message": "It ran."}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def make_gpu(index=0, name="NVIDIA H100", capability="9.0", gib=80, **fields):
    return Gpu(index, f"GPU-{index}", name, capability, gib << 30, **fields)


def make_offer(gpus=None, *, ready=(), failing=(), versions=None, **fields):
    """A healthy host with one GPU, unless told otherwise. `failing` holds ids of checks for `fleet`."""
    gpus = [make_gpu()] if gpus is None else gpus
    checks = [CheckResult("driver.gpu", "pass", "fatal", "A driver", purposes=["run", "fleet"])]
    checks += [
        CheckResult(check, "fail", "fatal", "Broken", "Fix it", purposes=["fleet"]) for check in failing
    ]
    report = Report(
        ok=not failing,
        ready={**dict.fromkeys(PURPOSES, True), "fleet": not failing, **dict(ready)},
        ready_without_gpu=dict.fromkeys(PURPOSES, True),
        gpus=gpus,
        versions=versions or {"driver": "580.65"},
        checks=checks,
    )
    return Offer(report, gpus, **fields)


def submission(*, placement=None, bundle=None, secrets=None, key=None, **spec):
    return {
        "spec": {"kind": "run", "command": ["true"], **spec},
        "idempotency_key": key or uuid.uuid4().hex,
        "placement": placement or {},
        "bundle": bundle,
        "secrets": secrets or {},
    }


def ok(response):
    """The JSON of a reply that must be a success."""
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


def refusal(response):
    return response.status_code, response.json()["reason"]


def submit(client, **options):
    return ok(client.post("/jobs", json=submission(**options)))


def upload_bundle(client, content):
    ok(client.put(f"/bundles/{sha256(content)}", content=content))
    return sha256(content)


class FakeHost:
    """`mine` is the placement of a job for this host alone."""

    def __init__(self, coordinator, name=None, offer=None, *, enroller=None):
        self.name = name or f"host-{uuid.uuid4().hex[:8]}"
        self.credential = uuid.uuid4().hex
        self.mine = {"host": self.name}
        enroller = enroller or coordinator.http("agent")
        ok(enroller.post("/agent/enrol", json={"name": self.name, "credential": self.credential}))
        self.connect(coordinator)
        self.offer(offer or make_offer())

    def connect(self, coordinator):
        self.http = coordinator.http(token=self.credential)

    def offer(self, offer):
        self.gpus = [gpu.uuid for gpu in offer.gpus]
        ok(self.http.put("/agent/offer", json=to_data(offer)))

    def claim(self, wait_s=0, key=None, **fields):
        body = {
            "idempotency_key": key or uuid.uuid4().hex,
            "free_gpus": self.gpus,
            "wait_s": wait_s,
            **fields,
        }
        return ok(self.http.post("/agent/claim", json=body))

    def heartbeat(self, *attempts, **fields):
        return ok(
            self.http.post("/agent/heartbeat", json={"attempts": [a["id"] for a in attempts], **fields})
        )

    def call(self, attempt, method, action, **options):
        headers = {ATTEMPT_TOKEN_HEADER: attempt["token"]}
        return self.http.request(
            method, f"/agent/attempts/{attempt['id']}/{action}", headers=headers, **options
        )

    def begin(self, client, **options):
        """Submit a job for this host alone, claim it and start it."""
        submit(client, placement=self.mine, **options)
        attempt = self.claim(20)
        ok(self.call(attempt, "POST", "start"))
        return attempt

    def write(self, attempt, content, offset=0):
        return self.call(attempt, "PUT", "transcript", params={"offset": offset}, content=content)

    def attach(self, attempt, name, content):
        return self.call(
            attempt, "PUT", f"artifacts/{name}", params={"sha256": sha256(content)}, content=content
        )

    def finish(self, attempt, transcript=b"", result=CLEAN, **fields):
        body = {"result": result, "transcript_size": len(transcript), "transcript_sha256": sha256(transcript)}
        return self.call(attempt, "POST", "finish", json={**body, **fields})

    def run(self, client, transcript=b"", artifacts=(), result=CLEAN, **options):
        """The id of a job taken from submission to its end."""
        attempt = self.begin(client, **options)
        ok(self.write(attempt, transcript))
        for name, content in dict(artifacts).items():
            ok(self.attach(attempt, name, content))
        ok(self.finish(attempt, transcript, result))
        return attempt["job_id"]
