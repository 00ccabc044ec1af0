"""The lock, `./dev` and the messages that say what to install."""

import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging import tags
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from madgp.errors import MadgpError, needing_extra

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def locked(*choices):
    command = ["uv", "export", "--frozen", "--offline", "-q", "--format", "pylock.toml", *choices]
    return tomllib.loads(subprocess.check_output(command, cwd=ROOT, text=True))["packages"]


def without_wheels(packages, minor, machine):
    platforms = [f"manylinux_2_{glibc}_{machine}" for glibc in range(5, 40)]
    platforms.append(f"manylinux2014_{machine}")
    usable = {
        *tags.cpython_tags((3, minor), [f"cp3{minor}"], platforms),
        *tags.compatible_tags((3, minor), platforms=platforms),
    }
    facts = {
        "python_version": f"3.{minor}",
        "python_full_version": f"3.{minor}.0",
        "platform_machine": machine,
        "sys_platform": "linux",
    }
    return {
        package["name"]
        for package in packages
        if "directory" not in package
        and ("marker" not in package or Marker(package["marker"]).evaluate(facts))
        and not any(
            usable & parse_wheel_filename(wheel["url"].rpartition("/")[2])[3]
            for wheel in package.get("wheels", ())
        )
    }


@pytest.mark.skipif(not shutil.which("uv"), reason="needs the uv that ./dev installs")
@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
@pytest.mark.parametrize(
    ("choices", "minors"),
    [
        ("", range(11, 16)),
        ("--extra cuda", range(11, 15)),
        ("--extra cuml --no-group cuda-tools", range(11, 15)),
    ],
)
def test_the_lock_has_a_build_of_every_package_for_each_platform(machine, choices, minors):
    packages = locked(*choices.split())
    sources = {package["name"] for package in packages if "sdist" in package}
    pure = {package["name"] for package in packages if "wheels" not in package}
    for minor in minors:
        assert without_wheels(packages, minor, machine) <= sources & (pure | {"cocotb"}), minor


def test_the_lock_names_only_the_public_index():
    hosts = set(re.findall(r'"\w+://([^/"]*)', (ROOT / "uv.lock").read_text()))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}


@pytest.mark.parametrize("name", ["numba", "llvmlite", "numba-cuda"])
def test_a_package_whose_internals_are_used_is_declared_and_capped(name):
    declared = map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["cuda"])
    (requirement,) = (each for each in declared if each.name == name)
    assert "<" in {bound.operator for bound in requirement.specifier}


def test_a_missing_extra_is_to_be_installed_by_path():
    advice = r"absent is missing: .*`pip install '\.\[dask\]'` or `\./dev --extra dask`"
    with pytest.raises(MadgpError, match=advice), needing_extra("dask"):
        __import__("absent")


def test_no_page_or_message_installs_madgp_by_its_name():
    folders = ("docs", "host", "boards", "hdl", "golden", "srbench")
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*")]
    texts = [path for path in (*ROOT.iterdir(), *paths) if path.suffix in (".md", ".py", ".sh")]
    by_name = re.compile(r"madgp\[|pip install ['\"]?madgp")
    assert len(texts) > 100
    assert [path for path in texts if by_name.search(path.read_text(encoding="utf-8"))] == []


@pytest.fixture
def dev(tmp_path):
    """Runs ./dev with a uv that notes its choices, and knows no extra called `absent`."""
    shutil.copy(ROOT / "dev", tmp_path)
    for folder in ("python", "conda"):
        (tmp_path / ".tools" / folder / "bin").mkdir(parents=True)
        (tmp_path / ".tools" / folder / "done").touch()
    uv = tmp_path / ".tools/python/bin/uv"
    uv.write_text('#!/bin/bash\nshift 7; echo "[$*]"; [[ $* != *absent* ]]\n')
    os.chmod(uv, 0o755)

    def run(arguments):
        done = subprocess.run(
            [tmp_path / "dev", *arguments.split()], capture_output=True, text=True
        )
        return done.returncode, *done.stdout.splitlines()

    return run


def test_dev_keeps_an_extra_until_it_is_removed(dev):
    assert dev("echo --extra cuda") == (0, "[]", "--extra cuda")
    assert dev("--extra cuda echo a") == (0, "[--extra cuda]", "a")
    assert dev("--extra cuda true") == dev("true") == (0, "[--extra cuda]")
    assert dev("--extra=cuml true") == (0, "[--extra cuda --extra cuml --no-group cuda-tools]")
    assert dev("--no-extra cuml --no-extra cuda true") == dev("true") == (0, "[]")


@pytest.mark.parametrize(
    ("command", "is_light"),
    [
        ("", True),
        ("madgp fit --example", True),
        ("madgp predict model.json rows.csv", True),
        ("madgp fit --example --backend sim:2", False),
        ("madgp export model.json --format=verilog", False),
        ("madgp build --board generic", False),
        ("pytest", False),
    ],
)
def test_dev_installs_only_what_a_fit_needs_until_more_is_asked_for(
    dev, tmp_path, command, is_light
):
    (tmp_path / ".tools/conda/done").unlink()
    for name in (
        "tools/install_simulators.py",
        *(f".tools/python/bin/{n}" for n in ("pip", "python")),
        ".venv/bin/madgp",
        ".venv/bin/pytest",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("#!/bin/bash\n")
        (tmp_path / name).chmod(0o755)
    assert dev(command) == (0, "[--no-default-groups]" if is_light else "[]")
    assert (tmp_path / ".tools/conda/done").exists() != is_light
    assert dev("pytest") == dev("madgp fit --example") == (0, "[]")


def test_dev_forgets_an_extra_that_it_could_not_install(dev):
    assert dev("--extra absent echo a") == (1, "[--extra absent]")
    assert dev("--extra") == dev("--extra --help") == (2,)
    assert dev("true") == (0, "[]")
