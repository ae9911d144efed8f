"""Keeps the modules of earlier releases importable under their old names."""

import importlib
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

# Below `gpudoctor`: each old module or package, and where its names are now.
MOVED = {
    "agent.local.collecting": "agent.local.artifacts",
    "agent.local.gpu_probe": "checks.gpu_probe",
    "agent.local.masking": "remote.masking",
    "agent.local.python": "interpreter",
    "agent.local.variables": "agent.local.environment",
    "agent.slurm.endings": "agent.slurm.exit_states",
    "checks.judging": "checks.tool_status",
    "checks.reading": "checks.safe_read",
    "children": "process",
    "cli.agent": "cli.commands.agent",
    "cli.check": "cli.commands.check",
    "cli.completion": "cli.commands.completion",
    "cli.diff": "cli.commands.diff",
    "cli.explain": "cli.commands.explain",
    "cli.health_formats": "cli.render.monitoring",
    "cli.hosts": "cli.commands.hosts",
    "cli.job": "cli.commands.job",
    "cli.job_options": "cli.options.job",
    "cli.jobs": "cli.commands.jobs",
    "cli.remote_job": "cli.options.remote",
    "cli.remote_options": "cli.options.connection",
    "cli.remote_submit": "cli.commands.remote_job",
    "cli.remote_view": "cli.render.remote",
    "cli.report_view": "cli.render.report",
    "cli.result_output": "cli.render.result_output cli.options.reports",
    "cli.result_view": "cli.render.result",
    "cli.screen": "cli.render.screen",
    "cli.serve": "cli.commands.serve",
    "cli.store": "cli.commands.store",
    "cli.store_options": "cli.options.store",
    "cli.styles": "cli.render.styles",
    "cli.table": "cli.render.table",
    "cli.token": "cli.commands.token",
    "coordinator.one_core": "coordinator.cpu_affinity",
    "coordinator.store.marks": "coordinator.store.locks",
    "coordinator.waiting": "coordinator.wait_reasons",
    "jobs.capping": "jobs.log_limit",
    "jobs.cuda_errors": "diagnosis.cuda_errors",
    "jobs.folder": "jobs.directory",
    "jobs.formats.words": "jobs.formats.text",
    "jobs.job": "jobs.context",
    "jobs.kinds.debug_commands": "jobs.kinds.debug.commands",
    "jobs.kinds.sanitize_filters": "jobs.kinds.sanitize.filters",
    "jobs.profile_diff": "jobs.kinds.profile.diff",
    "jobs.transcripts.decoding": "diagnosis.decoding",
    "jobs.transcripts.faults": "diagnosis.causes",
    "jobs.transcripts.files": "diagnosis.files",
    "jobs.transcripts.frames": "diagnosis.frames",
    "jobs.transcripts.gdb": "diagnosis.parsers.gdb",
    "jobs.transcripts.names": "diagnosis.kernel_names",
    "jobs.transcripts.ncu": "diagnosis.parsers.ncu",
    "jobs.transcripts.prefixes": "diagnosis.prefixes",
    "jobs.transcripts.program": "diagnosis.program",
    "jobs.transcripts.reader": "jobs.transcripts",
    "jobs.transcripts.sanitizer": "diagnosis.parsers.sanitizer",
    "jobs.transcripts.sources": "diagnosis.sources",
    "jobs.transcripts.threads": "diagnosis.threads",
    "remote.folders": "remote.upload_filter",
    "remote.secrets": "jobs.secrets",
}
# The names that changed in a module that moved.
RENAMED = {
    "Ending": "ExitState",
    "Job": "JobContext",
    "JobFolder": "JobDirectory",
    "Record": "SanitizerRecord",
    "Session": "DebugSession",
    "import_folders": "import_directories",
    "judge": "exit_state_of",
    "overrule": "apply_exit_state",
    "see_through": "follow_job",
}


def find_spec(name: str) -> ModuleSpec | None:
    old = name.removeprefix("gpudoctor.")
    package, _, module = old.rpartition(".")
    homes = MOVED.get(old, "").split() or [f"{home}.{module}" for home in MOVED.get(package, "").split()]
    try:
        modules = [importlib.import_module(f"gpudoctor.{home}") for home in homes]
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith("gpudoctor."):
            raise
        return None
    return (
        ModuleSpec(name, _Forwarder(modules), is_package=hasattr(modules[0], "__path__")) if modules else None
    )


class _Forwarder(Loader):
    def __init__(self, homes: list[ModuleType]) -> None:
        self._homes = homes

    def exec_module(self, module: ModuleType) -> None:
        names = {
            name: value for home in self._homes for name, value in vars(home).items() if name[:2] != "__"
        }
        vars(module).update({old: names[new] for old, new in RENAMED.items() if new in names} | names)
