"""OpenBUGS's command line, which reports most errors only in words and then carries on."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harness.errors import EngineFailed
from harness.plugin import Native

_PROGRAM = "OpenBUGSCli"  # the `OpenBUGS` script beside it reads all of its input before it starts
_PROMPT = b"OpenBUGS> "


def _find() -> Mapping[str, str] | None:
    return {} if shutil.which(_PROGRAM) else None


NATIVE = Native("openbugs", (), _find, advice="Install OpenBUGS for Linux, and put its `bin` folder on the PATH.")


def openbugs_version() -> str:
    shown = subprocess.run([_PROGRAM], input="modelQuit()\n", capture_output=True, text=True, check=False).stdout
    found = re.search(r"version (\S+)", shown)
    return found[1] if found else "unknown"


class Console:
    def __init__(self, folder: Path) -> None:
        self._process = subprocess.Popen(
            [_PROGRAM], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self._answer("start-up")

    def do(self, command: str, success: str = "") -> str:
        """The answer to a command, which must hold the words of `success` and no error."""
        assert self._process.stdin
        self._process.stdin.write(f"{command}\n".encode())
        answer = self._answer(command)
        if success not in answer or "error" in answer.replace("'", " ").split():
            raise EngineFailed(f"OpenBUGS answered {command} with: {' '.join(answer.split())}")
        return answer

    def close(self) -> None:
        try:
            self._process.communicate(b"modelQuit()\n", timeout=2)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _answer(self, command: str) -> str:
        assert self._process.stdout
        answer = b""
        while not answer.endswith(_PROMPT):
            if not (more := self._process.stdout.read(1 << 16)):
                raise EngineFailed(f"OpenBUGS stopped at {command} {answer.decode(errors='replace')}".strip())
            answer += more
        return answer.removesuffix(_PROMPT).decode(errors="replace")
