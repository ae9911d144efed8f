"""What an agent's loops share."""

import threading
from dataclasses import dataclass

from gpudoctor.agent.executor import Executor
from gpudoctor.agent.link import Link
from gpudoctor.agent.settings import AgentSettings
from gpudoctor.agent.state import StateDirectory
from gpudoctor.remote.protocol import Terms


@dataclass
class Context:
    settings: AgentSettings
    state: StateDirectory
    link: Link
    executor: Executor
    terms: Terms
    changed: threading.Event
    """Set it to have the main loop look again at what can be claimed."""
