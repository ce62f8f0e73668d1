"""Install slicespan into its own virtual environment, then use it or check it.

python3 run.py demo        any slicespan command
python3 run.py test        ruff, mypy, the import rules and pytest; further words go to pytest
python3 run.py oldest      pytest, on the oldest dependencies that the package allows
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def call(*command, **options):
    status = subprocess.run([str(word) for word in command], check=False, **options).returncode
    if status:
        sys.exit(status)


def environment(name, extra, installer=("pip", "install")):
    """Return the environment's folder of programs, installing first if the requirements have changed."""
    folder = ROOT / name
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    stamp, wanted = folder / f"installed-{extra}", (ROOT / "pyproject.toml").read_bytes()
    if not stamp.exists() or stamp.read_bytes() != wanted:
        print(f"Installing into {folder} ...", file=sys.stderr)
        if not (folder / "pyvenv.cfg").exists():
            venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        if installer[0] == "uv":
            call(programs / "python", "-m", "pip", "install", "--quiet", "uv")
        call(programs / "python", "-m", *installer, "--quiet", "--editable", f"{ROOT}[{extra}]")
        stamp.write_bytes(wanted)
    # An editable install is not byte-compiled, and compiling at each start would double a command's time.
    call(programs / "python", "-m", "compileall", "-q", ROOT / "src")
    return programs


def main(words):
    if sys.version_info < (3, 11):  # noqa: UP036  This script is how an older Python finds out.
        sys.exit("slicespan needs Python 3.11 or later.")
    pytest = ["pytest", "--quiet", "--numprocesses=2", *words[1:]]
    if words[:1] == ["test"]:
        programs = environment(".venv", "dev")
        checks = [
            ["ruff", "check"],
            ["ruff", "format", "--check"],
            ["mypy"],
            ["lint-imports", "--no-cache"],
            pytest,
        ]
    elif words[:1] == ["oldest"]:
        programs = environment(".venv-oldest", "dev", ("uv", "pip", "install", "--resolution=lowest-direct"))
        checks = [pytest]
    else:
        return call(environment(".venv", "all") / "slicespan", *words)
    for program, *arguments in checks:
        call(programs / program, *arguments, cwd=ROOT)
    return None


if __name__ == "__main__":
    main(sys.argv[1:])
