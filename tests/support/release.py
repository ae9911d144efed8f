"""The released gpudoctor, and the data that it wrote."""

import json
import os
import subprocess
import sys
import tarfile

from support import ROOT

RELEASE = ROOT / "tests" / "release" / "ce663c8"


def extract(name, destination):
    with tarfile.open(RELEASE / f"{name}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python has none.
        archive.extractall(destination)
    return destination


class Installation:
    """Another gpudoctor than the one under test. `directory` holds its package."""

    def __init__(self, directory):
        self.directory = directory
        self.launcher = self._python("from gpudoctor.cli.main import main; sys.exit(main())")

    def _python(self, code):
        return [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(self.directory)!r})\n{code}"]

    def _run(self, argv, env=None, **options):
        env = os.environ | (env or {})
        return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=120, **options)

    def run(self, *args, **options):
        return self._run([*self.launcher, *map(str, args)], **options)

    def run_python(self, code, **options):
        """What the code prints."""
        done = self._run(self._python(code), **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, command, *args, **options):
        done = self.run(*command.split(), "--json", *args, **options)
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)


def missing_from(new, old, where=""):
    """The places at which the JSON document `new` lacks something that `old` holds. It may hold more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            place
            for name, value in old.items()
            for place in (
                missing_from(new[name], value, f"{where}.{name}") if name in new else [f"{where}.{name}"]
            )
        ]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [place for pair in zip(new, old, strict=True) for place in missing_from(*pair, f"{where}[]")]
    return [] if new == old else [f"{where}: {new!r}, not {old!r}"]
