"""A stack whose last process of each kind has a clock that can be set, and whose last worker is behind proxies."""

import re
from dataclasses import replace

from payonce.sandbox.ports import HOST, free_port
from payonce.sandbox.stack import Stack
from payonce.sandbox.supervisor import Command

_ADDRESS = re.compile(rf"(?<={re.escape(HOST)}:)\d+")


def rigged(stack: Stack) -> list[str]:
    return [names[-1] for names in stack.processes.values()]


def proxy_to(server: str) -> str:
    return f"proxy-{server}"


def set_clock(stack: Stack, name: str, off_seconds: int) -> None:
    # Renamed into place, so that the process never reads half of it.
    draft = stack.data_dir / f"{name}.clock.draft"
    draft.write_text(str(off_seconds))
    draft.replace(draft.with_suffix(""))


class RiggedStack(Stack):
    def process_command(self, kind: str, name: str) -> Command:
        command = super().process_command(kind, name)
        if name not in rigged(self):
            return command
        set_clock(self, name, 0)
        variables = {"DRILL_CLOCK": str(self.data_dir / f"{name}.clock")}
        if kind == "worker":
            variables |= self._start_proxies()
        python, option, _, *args = command.argv
        argv = [python, option, "payonce.sandbox.drill.host", *args]
        return replace(command, argv=argv, env={**(command.env or {}), **variables})

    def _start_proxies(self) -> dict[str, str]:
        """Return the variables that send a process through them."""
        urls = {"postgres": self.servers.database_url, "redis": self.servers.redis_url, "provider": self.provider.url}
        detours = {port: str(free_port()) for url in urls.values() for port in _ADDRESS.findall(url)}
        for server, url in urls.items():
            routes = [f"{detours[port]}:{port}" for port in _ADDRESS.findall(url)]
            self.supervisor.start(proxy_to(server), self._python("payonce.sandbox.drill.proxy", *routes))
        self.supervisor.wait_until(
            lambda: all(self.is_ready("proxy", proxy_to(server)) for server in urls), "the proxies to start"
        )
        (provider_port,) = _ADDRESS.findall(urls["provider"])
        return {
            "DATABASE_URL": _ADDRESS.sub(lambda port: detours[port[0]], urls["postgres"]),
            "REDIS_URL": _ADDRESS.sub(lambda port: detours[port[0]], urls["redis"]),
            "DRILL_DETOUR": f"{provider_port}:{detours[provider_port]}",
        }
