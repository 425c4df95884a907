"""`hermes fallback-alert test`. It runs inside Hermes, so it meets what the plugin meets, all the way to the chat."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from .patch import Patch
from .profiles import Profiles
from .safety import warn_on_terminal

HELP = "Check that fallback alerts work, and send a test alert"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["test"])


def run(profiles: Profiles, patches: Sequence[Patch]) -> None:
    warnings = warn_on_terminal()
    print("Hermes has loaded the plugin.", flush=True)
    for patch in patches:
        patch.load()
    arrived = profiles.current().destination.test()
    sys.exit(0 if arrived and not warnings else 1)
