"""The style sheet, the script and the icon. An address holds its content's hash, so browsers can keep it."""

import hashlib
from pathlib import Path

from fastapi import APIRouter, Response

from gpudoctor.coordinator.refusals import NotFound
from gpudoctor.jobs.pages.rendering import style_sheet

_DIRECTORY = Path(__file__).with_name("static")
_ASSETS = {
    "style.css": ("text/css", style_sheet().encode() + (_DIRECTORY / "site.css").read_bytes()),
    "live.js": ("text/javascript", (_DIRECTORY / "live.js").read_bytes()),
    "icon.svg": ("image/svg+xml", (_DIRECTORY / "icon.svg").read_bytes()),
}
_HASHES = {name: hashlib.sha256(content).hexdigest()[:12] for name, (_, content) in _ASSETS.items()}

router = APIRouter()


def address(name: str) -> str:
    return f"/static/{name}?v={_HASHES[name]}"


@router.get("/static/{name}")
async def asset(name: str, v: str = "") -> Response:
    if name not in _ASSETS:
        raise NotFound("There is no such file.")
    media_type, content = _ASSETS[name]
    # During an upgrade, another replica's page may ask for a version that this one does not have.
    keep = "max-age=31536000, immutable" if v == _HASHES[name] else "no-store"
    return Response(content, media_type=media_type, headers={"Cache-Control": keep})
