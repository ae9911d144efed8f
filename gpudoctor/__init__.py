"""An environment doctor and job agent for GPU code.

PYTEST_DONT_REWRITE: pytest would warn that it cannot rewrite a plugin's package that is already imported.
"""

import sys

TYPE_CHECKING = False  # Even `typing` would slow the doctor's isolated children.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

__version__ = "0.1.0"


class _MovedModules:
    """Asked last, and so only for a module that no longer exists."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if not name.startswith("gpudoctor."):
            return None
        from gpudoctor.moved import find_spec

        return find_spec(name)


sys.meta_path.append(_MovedModules())
