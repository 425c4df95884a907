"""Runs the stage that `fallback-alert hermes install` put beside the plugin, and hands it spans.

Every process of one Hermes home shares one stage, through a folder that only their user can open:

    spans/       export requests, a file each, which the stage takes in order of name
    clients/     a file for each process that needs the stage, named SETTINGS-PID
    stage.lock   held by the running stage
    stage.log    what the stage prints
    state/       the stage's own

Spans go by file because a one-shot command may be gone before the stage is up. The other half of this is
`fallback-alert hermes stage`, which exits when no client with its settings is left.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from .safety import warn_once

MAX_FILES = 5000
RESTART_AFTER_S = 10.0
TEST_WAIT_S = 60.0

# The stage has no use for the providers' keys, which are in Hermes's environment too.
_PASSED_ON = re.compile(
    r"FALLBACK_ALERT_.*|(HTTPS?|ALL|NO)_PROXY|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|TZ|PATH|HOME|SYSTEMROOT",
    re.IGNORECASE,
)


class LocalStage:
    def __init__(self, home: Path, env: Mapping[str, str]) -> None:
        self._home = home
        self._folder = self._home / "fallback-alert"
        # Hermes 0.19 gives the plugin to every profile that a gateway serves, whether it is installed there or not.
        own = home / "plugins" / "fallback-alert" / "stage"
        self._package = own if own.exists() else Path(__file__).absolute().parent / "stage"
        self._env = {name: value for name, value in env.items() if _PASSED_ON.fullmatch(name)}
        self._child: subprocess.Popen[bytes] | None = None
        self._started_at = -RESTART_AFTER_S
        self._last_name_ns = 0
        try:
            installed = (self._package / "installed.json").read_text("utf-8")
        except OSError:
            installed = "{}"
        self._installed_node: str | None = json.loads(installed).get("node")
        # After an upgrade or a change of settings, a restarted Hermes must not keep the old stage alive.
        settings = sorted(item for item in self._env.items() if item[0].startswith("FALLBACK_ALERT_"))
        self._settings = hashlib.sha256(repr((installed, settings)).encode()).hexdigest()[:12]

    def send(self, body: bytes) -> bool:
        try:
            spans = self._subfolder("spans")
            if len(os.listdir(spans)) >= MAX_FILES:
                warn_once(f"The stage is not taking spans. See {self._folder / 'stage.log'}.")
                return False
            self._last_name_ns = max(time.time_ns(), self._last_name_ns + 1)
            writer = f"{os.getpid()}-{threading.get_ident()}"
            draft = spans / f"{writer}.draft"
            draft.write_bytes(body)
            draft.replace(spans / f"{self._last_name_ns}-{writer}.json")
        except OSError as error:
            warn_once(f"Cannot write to {self._folder} ({error.strerror}). Spans wait until that is mended.")
            return False
        return True

    def tend(self) -> None:
        """Says that this process needs the stage, and starts one if none is running."""
        try:
            client = self._subfolder("clients") / f"{self._settings}-{os.getpid()}"
            if not client.exists():
                client.touch()
            if self._child and self._child.poll():
                warn_once(f"The stage stopped, and will be started again. See {self._folder / 'stage.log'}.")
            if time.monotonic() - self._started_at >= RESTART_AFTER_S:
                self._start_unless_running(client)
        except OSError as error:
            warn_once(f"Cannot run the stage in {self._folder} ({error.strerror}), so no alert is sent.")

    def test(self) -> bool:
        """Has the stage take a request, and has its program send a test alert with the settings that it is given."""
        command = self._command()
        # Asked first, since a stage that starts now clears the clients' files.
        gateway = import_module("gateway.status").get_running_pid()
        if gateway and not (self._folder / "clients" / f"{self._settings}-{gateway}").exists():
            warn_once("The running gateway lacks this plugin or these settings. Run `hermes gateway restart`.")
        if not command or not self.send(b"{}"):
            return False
        deadline = time.monotonic() + TEST_WAIT_S
        while any(self._folder.glob(f"spans/{self._last_name_ns}-*")):
            self.tend()
            if time.monotonic() > deadline or (self._child and self._child.poll()):
                warn_once(f"The stage is not taking spans. See {self._folder / 'stage.log'}.")
                return False
            time.sleep(0.2)
        print("The stage takes the plugin's spans.", flush=True)
        return subprocess.run([*command, "send-test"], cwd=self._home, env=self._env).returncode == 0

    def _start_unless_running(self, own_client: Path) -> None:
        lock = _take_lock(self._folder / "stage.lock")
        if lock is None:
            return
        try:
            self._started_at = time.monotonic()
            # A file from before a reboot may name some other process by now. Live clients make theirs again.
            for client in set(own_client.parent.iterdir()) - {own_client}:
                client.unlink(missing_ok=True)
            self._spawn(lock)
        finally:
            os.close(lock)

    def _command(self) -> list[str | Path] | None:
        candidates = (self._installed_node, "node", self._home / "node" / "bin" / "node")
        node = next((found for name in candidates if name and (found := shutil.which(name))), None)
        cli = self._package / "dist" / "cli.mjs"
        if not node or not cli.exists():
            missing = "the stage" if node else "Node.js"
            warn_once(f"Cannot find {missing}, so no alert is sent. Run `fallback-alert hermes install` again.")
            return None
        return [node, cli, "hermes"]

    def _spawn(self, lock: int) -> None:
        command = self._command()
        if not command:
            return
        with (self._folder / "stage.log").open("ab") as log:
            # The stage holds the lock as its standard input, so the lock goes with it however it ends.
            # In a session of its own, it outlives a Ctrl-C or a closed terminal, and sends what is due.
            self._child = subprocess.Popen(
                [*command, "stage", self._folder, self._settings],
                stdin=lock,
                stdout=log,
                stderr=log,
                cwd=self._home,
                env=self._env,
                start_new_session=True,
                creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
            )

    def _subfolder(self, name: str) -> Path:
        for folder in (self._folder, self._folder / name):
            folder.mkdir(mode=0o700, exist_ok=True)
        return self._folder / name


def _take_lock(path: Path) -> int | None:
    """A file descriptor that holds the lock until its last copy is closed, or `None` if another holds it."""
    if sys.platform == "win32":
        try:
            path.unlink(missing_ok=True)  # Windows refuses while any process has the file open.
            return os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
        except (PermissionError, FileExistsError):
            return None

    import fcntl

    lock = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(lock)
        if isinstance(error, BlockingIOError):
            return None
        raise
    return lock
