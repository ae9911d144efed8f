import io
import os
import tarfile

import pytest

from gpudoctor.errors import GpuDoctorError
from gpudoctor.remote import bundle
from gpudoctor.remote.bundle import BadBundleError, Manifest, Symlink, pack, unpack


def member(name, kind=tarfile.REGTYPE, link="", content=b"", mode=0o644):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size, info.mode = kind, link, len(content), mode
    return info, io.BytesIO(content)


def link(name, target):
    return member(name, tarfile.SYMTYPE, target)


@pytest.fixture
def unpacked(tmp_path):
    def unpack_members(*members, **options):
        with tarfile.open(tmp_path / "bundle", "w:gz") as archive:
            for info, content in members:
                archive.addfile(info, content)
        (tmp_path / "into").mkdir()
        unpack(tmp_path / "bundle", tmp_path / "into", **options)
        return tmp_path / "into"

    return unpack_members


def test_files_links_and_the_working_directory_survive_the_trip(tmp_path):
    (tmp_path / "app").write_bytes(b"\x7fELF")
    (tmp_path / "app").chmod(0o700)
    files = {"bin/äpp": tmp_path / "app", "run/here": Symlink("../bin/äpp")}
    with (tmp_path / "bundle").open("wb") as target:
        pack(files, Manifest("run"), target)
    (tmp_path / "into").mkdir()

    assert unpack(tmp_path / "bundle", tmp_path / "into") == "run"
    assert (tmp_path / "into/run/here").read_bytes() == b"\x7fELF"
    assert os.access(tmp_path / "into/bin/äpp", os.X_OK)
    assert sorted(os.listdir(tmp_path / "into")) == ["bin", "run"]


def test_touching_a_file_does_not_change_the_bundle(tmp_path):
    source = tmp_path / "kernel.cu"
    source.write_text("one")

    def packed():
        target = io.BytesIO()
        pack({"kernel.cu": source}, Manifest(), target)
        return target.getvalue()

    first = packed()
    os.utime(source, (1, 1))
    assert packed() == first
    source.write_text("two")
    assert packed() != first


@pytest.mark.parametrize(
    "members",
    [
        pytest.param([member("../outside")], id="parent"),
        pytest.param([member("a/../../outside")], id="inner parent"),
        pytest.param([link("up", "..")], id="escaping link"),
        pytest.param([link("a/here", ".."), link("b", "a/here/..")], id="escaping chain"),
        pytest.param([link("b", "a/here/.."), link("a/here", "..")], id="escaping chain, reversed"),
        pytest.param([link("up", ".."), member("up/outside")], id="write through a link"),
        pytest.param([link("up", ".."), link("up/outside", "x")], id="link through a link"),
        pytest.param([member("hard", tarfile.LNKTYPE, "../bundle")], id="hard link"),
        pytest.param([member("device", tarfile.CHRTYPE)], id="device"),
        pytest.param([member("pipe", tarfile.FIFOTYPE)], id="fifo"),
        pytest.param([member("twice"), member("twice")], id="duplicate"),
        pytest.param([member("n" * (2 << 20))], id="huge header"),
        pytest.param(
            [member(bundle.MANIFEST_NAME, content=b'{"working_folder": "../outside"}')], id="folder"
        ),
    ],
)
def test_a_hostile_bundle_is_refused_and_writes_nothing_outside(unpacked, tmp_path, members):
    with pytest.raises(BadBundleError):
        unpacked(*members)
    assert sorted(os.listdir(tmp_path)) == ["bundle", "into"]


@pytest.mark.parametrize("make", [member, lambda path: link("link", path)])
def test_absolute_paths_are_refused(unpacked, tmp_path, make):
    with pytest.raises(BadBundleError, match="outside"):
        unpacked(make(str(tmp_path / "outside")))
    assert not (tmp_path / "outside").exists()


def test_a_bomb_is_refused_before_it_is_written(unpacked, tmp_path):
    with pytest.raises(BadBundleError, match="unpacks to more than"):
        unpacked(member("zeros", content=bytes(4 << 20)), limit_bytes=1 << 20)
    assert not os.listdir(tmp_path / "into")


def test_too_many_files_are_refused(unpacked, monkeypatch):
    monkeypatch.setattr(bundle, "MAX_FILES", 3)
    with pytest.raises(BadBundleError, match="more than 3 files"):
        unpacked(*(member(f"file{number}") for number in range(5)))


def test_the_setuid_bit_is_dropped(unpacked):
    assert (unpacked(member("app", mode=0o6777)) / "app").stat().st_mode & 0o7777 == 0o755


def test_a_bundle_of_a_later_format_asks_for_an_upgrade(unpacked):
    with pytest.raises(GpuDoctorError, match="Upgrade"):
        unpacked(member(bundle.MANIFEST_NAME, content=b'{"schema_version": 2}'))


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: b"no", lambda data: b""]
)
def test_a_damaged_bundle_is_refused(tmp_path, damage):
    (tmp_path / "data").write_bytes(os.urandom(50_000))
    whole = io.BytesIO()
    pack({"data": tmp_path / "data"}, Manifest(), whole)
    (tmp_path / "bundle").write_bytes(damage(whole.getvalue()))
    (tmp_path / "into").mkdir()
    with pytest.raises(BadBundleError):
        unpack(tmp_path / "bundle", tmp_path / "into")
