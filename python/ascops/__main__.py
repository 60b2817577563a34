"""The command line: `python -m ascops smoke`, `doctor`, `explain` and `opp`."""

import argparse
import ast
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import ascops
from ascops._doctor import examine, vendor_package
from ascops._runtime.acl import AclDevice
from ascops._runtime.api import OPERATORS
from ascops._runtime.library import FOLDER, cpu_library, npu_library
from ascops._runtime.spec import ACL_DTYPES, Spec
from ascops._testing.smoke import Target, fast_mode, smoke, strict_mode, through_acl

_EXPLAIN_HELP = """\
Arguments are those of the Python function, in order or as name=value:
  float16:8x64x56x56                  a contiguous tensor
  float16:8x64x56x56:channels_last    the same, channels-last
  float16:8x64:128,1                  a view with these strides, in elements
  3   2,3   dim=-2,-1   True   SAME   an integer, lists, a bool, a string

example:
  python -m ascops explain mean float16:8x64x56x56 2,3 --soc Ascend910B1
"""


def _target(options: argparse.Namespace) -> Target:
    if options.soc is not None:
        return strict_mode(options.soc)
    if options.device == "stand-in":
        return through_acl(AclDevice(cpu_library()))
    if options.device == "npu" or (not options.device and (FOLDER / "libascops_npu.so").exists()):
        try:
            return through_acl(AclDevice(npu_library(), options.npu_index))
        except ascops.AclnnError as error:
            if options.device:
                raise
            print(f"No NPU can be used: {error}. See `python -m ascops doctor`.", file=sys.stderr)
    return fast_mode()


def _smoke(options: argparse.Namespace) -> bool:
    with ExitStack() as stack:
        files = [sys.stdout]
        if options.report:
            files.append(stack.enter_context(options.report.open("w", encoding="utf-8")))
            print(*examine(options.npu_index), "", sep="\n", file=files[-1], flush=True)

        def say(line: str) -> None:
            for file in files:  # Flushed, so that a crash leaves the rows before it.
                print(line, file=file, flush=True)

        verbose = options.verbose or options.report is not None
        return smoke(_target(options), say, not options.small, verbose)


def _doctor(options: argparse.Namespace) -> bool:
    findings = examine(options.npu_index)
    healthy = not any(finding.fix for finding in findings)
    print(*findings, *(["Nothing to fix."] if healthy else []), sep="\n")
    return healthy


def _opp(options: argparse.Namespace) -> bool:
    print(vendor_package())
    return True


def _tensor(word: str) -> Spec:
    dtype, sizes, layout = (*word.split(":", 2), "")[:3]
    shape = tuple(map(int, sizes.split("x"))) if sizes else ()
    if dtype not in ACL_DTYPES:
        raise ValueError
    if not layout or (layout == "channels_last" and len(shape) > 2):
        return Spec.dense(shape, dtype, bool(layout))
    strides = [int(step) for step, _ in zip(layout.split(","), shape, strict=True)]
    return Spec(shape, tuple(strides), dtype)


def _value(word: str) -> Any:
    try:
        return _tensor(word) if ":" in word else ast.literal_eval(word)
    except (ValueError, SyntaxError):
        if ":" in word:
            raise TypeError(f"{word} is not a tensor such as float16:8x64x56x56") from None
        return word


def _explain(options: argparse.Namespace) -> bool:
    arguments = [_value(word) for word in options.arguments if "=" not in word]
    named = [word.partition("=") for word in options.arguments if "=" in word]
    keywords = {name: _value(word) for name, _, word in named}
    function = getattr(ascops, options.operator)
    print(ascops.explain(function, *arguments, soc=options.soc, **keywords))
    return True


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m ascops", description=ascops.__doc__)
    commands = parser.add_subparsers(required=True, metavar="command")

    run = commands.add_parser("smoke", help="run every operator and check its results")
    where = run.add_mutually_exclusive_group()
    where.add_argument(
        "--device",
        choices=["npu", "cpu", "stand-in"],
        help="default: an NPU if there is one; stand-in takes the NPU's ACL path on the CPU",
    )
    where.add_argument("--soc", metavar="NAME", help="run in strict mode, as Ascend910B1 for one")
    run.add_argument("--small", action="store_true", help="skip the real layer sizes")
    run.add_argument("--verbose", action="store_true", help="print the small cases too")
    run.add_argument("--report", metavar="FILE", type=Path, help="write a report for a bug")
    run.set_defaults(command=_smoke)

    doctor = commands.add_parser("doctor", help="say what was found and what to fix")
    doctor.set_defaults(command=_doctor)
    for command in (run, doctor):
        command.add_argument("--npu-index", metavar="N", type=int, default=0, help="default: 0")

    explain = commands.add_parser(
        "explain",
        help="show a call's route and plan, from shapes alone",
        epilog=_EXPLAIN_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    explain.add_argument("operator", choices=OPERATORS, metavar="operator", help="such as mean")
    explain.add_argument("arguments", nargs="+", metavar="argument")
    explain.add_argument("--soc", metavar="NAME", help="default: this CPU's fast mode")
    explain.set_defaults(command=_explain)

    opp = commands.add_parser("opp", help="print the folder for ASCEND_CUSTOM_OPP_PATH")
    opp.set_defaults(command=_opp)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0, 1 for a wrong result or something to fix, or 2 if the command cannot run."""
    options = _parser().parse_args(arguments)
    try:
        return 0 if options.command(options) else 1
    except (ascops.AclnnError, TypeError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
