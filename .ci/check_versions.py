"""Fail if this environment has older libraries than a new user would get."""

import json
import subprocess
import sys
from importlib.metadata import version


def run_pip(*arguments: str) -> dict:
    command = [sys.executable, "-m", "pip", *arguments]
    return json.loads(subprocess.check_output(command))


def get_expected_versions() -> dict[str, str]:
    """What pip resolves for the users' extras, and the newest scikit-learn."""
    options = "--quiet", "--dry-run", "--ignore-installed", "--report", "-"
    report = run_pip("install", *options, ".[cli,distributed]")
    packages = [item["metadata"] for item in report["install"]]
    versions = {package["name"]: package["version"] for package in packages}
    newest = run_pip("index", "versions", "--json", "scikit-learn")["latest"]
    return versions | {"scikit-learn": newest}


if __name__ == "__main__":
    mismatches = [
        f"{name} {version(name)} is tested, but pip offers {expected}."
        for name, expected in get_expected_versions().items()
        if version(name) != expected
    ]
    if mismatches:
        sys.exit("\n".join(mismatches))
    print(f"The libraries are current, with scikit-learn {version('scikit-learn')}.")
