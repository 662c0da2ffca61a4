"""Install truegauge as a user would, in two fresh environments outside the checkout, and use it there.

One takes a wheel, made from the sdist, with the oldest Python and dependencies that pyproject.toml allows. The other
takes a git URL, with a later Python and the newest dependencies. `make test-packaging` runs this.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tour import NEEDS

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
OLDEST_PYTHON = int(PROJECT["requires-python"].removeprefix(">=3."))
NOT_IN_BASE = {"torch", "transformers", "pyspark", "openai", "anthropic", "mlflow-skinny", "psycopg", "nltk"}
NOT_IN_BASE |= {"pandas", "pyarrow", "pyyaml"}  # or the tour would not show that it needs none of these
MAIN_JOB = "compare census/predictions.csv --label employed --baseline old --candidate new --slice auto -o report.html"

ENV = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")}
ENV |= {"PIP_ONLY_BINARY": ":all:", "PIP_NO_COMPILE": "0"}  # pip reads this one backwards: 0 is --no-compile
# Neither the default encoding nor the console's is UTF-8, and the system has no time zones: much as on Windows.
FOREIGN = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "cp1252"}
FOREIGN |= {"PYTHONTZPATH": "", "TZ": "NZST-12"}


def run(*command, codes=(0,), cwd=None, env=None):
    done = subprocess.run(command, cwd=cwd, env=ENV | (env or {}), capture_output=True, stdin=subprocess.DEVNULL)
    out, err = (each.decode(errors="replace") for each in (done.stdout, done.stderr))
    assert done.returncode in codes, f"{shlex.join(map(str, command))} exits with {done.returncode}:\n{out}{err}"
    return out, err


def oldest_pins():
    extras = [each for name, listed in PROJECT["optional-dependencies"].items() if name != "dev" for each in listed]
    for requirement in (*PROJECT["dependencies"], *extras):
        found = re.fullmatch(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)(?:,[^;]*)?(;.*)?", requirement)
        assert found, f"pyproject.toml: {requirement} has no lower bound to test"
        yield f"{found[1]}=={found[2]}{found[3] or ''}\n"


def pythons():
    """Each Python 3 on this machine that can make an environment, by its minor version."""
    candidates = [shutil.which(f"python3.{minor}") for minor in range(OLDEST_PYTHON, OLDEST_PYTHON + 10)]
    if shutil.which("pyenv"):
        candidates += sorted(Path(run("pyenv", "root")[0].strip()).glob("versions/3.[1-9][0-9].*/bin/python"))
    found = {}
    for each in filter(None, [*candidates, sys.executable]):
        if answer := run(each, "-c", "import ensurepip, sys; print(sys.version_info[1])", codes=range(256))[0]:
            found[int(answer)] = each
    return found


def from_conda(minor, folder):
    assert shutil.which("micromamba"), f"This needs Python 3.{minor}, on PATH or in pyenv, or micromamba to fetch it."
    prefix = folder / f"python3.{minor}"
    run("micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", f"python=3.{minor}")
    return prefix / "bin" / "python"


def wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT)  # the sdist, and from that the wheel
    (built,) = (folder / "dist").glob("*.whl")
    files = [path for path in (ROOT / "src").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    with zipfile.ZipFile(built) as archive:
        left_out = {path.relative_to(ROOT / "src").as_posix() for path in files} - set(archive.namelist())
    assert not left_out, f"The wheel lacks {sorted(left_out)}"
    return str(built)


def git_url(folder):
    """Of a repository made from the files as they stand, so that what is not yet committed is tested too."""
    repository = folder / "truegauge.git"
    run("git", "init", "--bare", repository)
    git = "git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email=test"
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "Test", cwd=ROOT)
    return f"git+{repository.as_uri()}"


def use(folder, python, source, pins, extras):
    start = time.monotonic()
    (work := folder / "my 100% work").mkdir(parents=True)
    (folder / "pins.txt").write_text("".join(pins), encoding="utf-8")
    run(python, "-m", "venv", folder / "an env")
    python, held = folder / "an env/bin/python", ("--constraint", folder / "pins.txt")
    run(python, "-m", "pip", "install", *held, source(folder))
    installed = {each["name"].lower() for each in json.loads(run(python, "-m", "pip", "list", "--format=json")[0])}
    assert not installed & NOT_IN_BASE, f"The base install holds {installed & NOT_IN_BASE}"

    def truegauge(line, codes=(0,)):
        return run(python.with_name("truegauge"), *shlex.split(line), codes=codes, cwd=work, env=FOREIGN)

    for name in re.search(r"--name \[(.*?)\]", truegauge("example --help")[0])[1].split("|"):
        truegauge(f"example {name} --name {name} -o {name}.html")
    out, err = truegauge(MAIN_JOB)
    assert out.startswith("FAIL  new is worse where disability = yes") and "Warning" not in err, out + err
    run(python, "-X", "warn_default_encoding", HERE / "tour.py", "--here", cwd=work, env=FOREIGN)
    truegauge("evaluate rows.csv --label y --prediction new --slice auto")  # with text that the console can't print

    assert set(NEEDS) == set(PROJECT["optional-dependencies"]) - {"dev"}, "Each extra needs a line in NEEDS"
    with socket.socket() as closed:  # a port of our own, on which nothing listens
        closed.bind(("127.0.0.1", 0))
        lines = {extra: NEEDS[extra].format(port=closed.getsockname()[1]) for extra in extras}
        messages = {extra: truegauge(line, codes=[2])[1] for extra, line in lines.items()}
        for extra, outcome in extras.items():
            told = [str(python), "-m", "pip", "install", f"truegauge[{extra}]"]
            assert f"\n  {shlex.join(told)}\n" in messages[extra], messages[extra]
            if outcome is not None:
                run(*told, *held, cwd=work)
                truegauge(lines[extra], codes=[outcome])
    version = run(python, "--version")[0].strip()
    print(f"{folder.name} dependencies, {source.__name__}, {version}: passed in {time.monotonic() - start:.0f} s")


def main(folder):
    found = pythons()
    first = found.get(OLDEST_PYTHON) or from_conda(OLDEST_PYTHON, folder)
    second = found[max(found)] if max(found) > OLDEST_PYTHON else from_conda(OLDEST_PYTHON + 2, folder)
    # The exit code once an extra is installed; 75 is from the closed port. The slow tests install the largest two.
    early, late = {"text": 0, "judge": 75, "postgres": 75, "mlflow": 0}, {"mlflow": 0, "models": None, "spark": None}
    with ThreadPoolExecutor() as pool:
        oldest = pool.submit(use, folder / "oldest", first, wheel, list(oldest_pins()), early)
        newest = pool.submit(use, folder / "newest", second, git_url, [], late)
    if faults := [f"{name}: {x.exception()}" for name, x in (("oldest", oldest), ("newest", newest)) if x.exception()]:
        sys.exit("\n\n".join(faults))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="truegauge-") as scratch:
        main(Path(scratch).resolve())
