"""The installed headers and CMake package, as a C or C++ client sees them."""

import os
import subprocess
from pathlib import Path

import ascops

PACKAGE = Path(ascops.__file__).parent
EXAMPLES = Path(__file__).parents[1] / "examples"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_example_builds_against_the_installed_package(tmp_path):
    run("cmake", "-S", EXAMPLES, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={PACKAGE}")
    run("cmake", "--build", tmp_path, "--target", "mean")
    assert run(tmp_path / "mean") == "2 30\n"


def test_each_header_is_c_and_stands_alone():
    include = PACKAGE / "include"
    headers = sorted(include.rglob("*.h"))
    assert include / "aclnnop/aclnn_mean.h" in headers
    flags = ["-std=c11", "-Wall", "-Werror", "-fsyntax-only", f"-I{include}", f"-I{include}/cpu"]
    for header in headers:
        run(os.environ.get("CC", "cc"), *flags, "-include", header, "-xc", os.devnull)


def test_the_package_is_marked_as_typed():
    assert (PACKAGE / "py.typed").exists()
