"""The command ``skdeep``."""

import sys


def main() -> None:
    try:
        from .commands import app
    except ModuleNotFoundError as error:
        sys.exit(
            f"The command needs {error.name}, which comes with skdeep's 'cli' extra."
        )
    app(prog_name="skdeep")
