"""`--dry-run`: what a job would upload."""

import argparse
import os
from pathlib import Path

from gpudoctor.cli.output import print_json
from gpudoctor.remote.inputs import Inputs
from gpudoctor.text import format_size, plural, printable


def list_inputs(inputs: Inputs, args: argparse.Namespace) -> int:
    start = inputs.manifest.working_folder
    sizes = {
        os.path.relpath(f"/{name}", f"/{start}"): source.stat().st_size if isinstance(source, Path) else 0
        for name, source in sorted(inputs.files.items())
    }
    left_out = {os.path.relpath(path): why for path, why in sorted(inputs.left_out.items())}
    if args.json:
        print_json(
            {
                "schema_version": 1,
                "command": inputs.spec.command,
                "files": [{"path": path, "size": size} for path, size in sizes.items()],
                "left_out": [{"path": path, "why": why} for path, why in left_out.items()],
            }
        )
        return 0
    lines = [f"{format_size(size):>10}  {path}" for path, size in sizes.items()]
    lines += [f"{'left out':>10}  {path} ({why})" for path, why in left_out.items()]
    lines.append(f"{plural(len(sizes), 'file')}, {format_size(sum(sizes.values()))}. Nothing was sent.")
    print(printable("\n".join(lines)))
    return 0
