"""The accuracy rule, and the modes that every operator is checked in."""

from contextlib import nullcontext

import ascops
import torch

A2 = "Ascend910B1"
REGBASE = "Ascend950PR_9579"
MODES = ["fast", A2, REGBASE]
FLOATS = [torch.float32, torch.float16, torch.bfloat16]


def running_in(mode):
    return nullcontext() if mode == "fast" else ascops.emulate(mode)


def widened(tensor):
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64).contiguous()


def parts(tensor):
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def magnitudes(tensor):
    """Absolute values, with real and imaginary parts kept apart."""
    wide = widened(tensor)
    return torch.view_as_complex(parts(wide).abs()) if wide.is_complex() else wide.abs()


def assert_accurate(got, reference, mass):
    """|got - ref| <= eps |ref| + 2^-16 mass + tiny, and non-finite only where ref is."""
    assert got.shape == reference.shape
    info = torch.finfo(got.dtype)
    tiny = 2.0**-24 if got.dtype == torch.float16 else info.tiny
    share = 2.0**-45 if parts(got).dtype == torch.float64 else 2.0**-16
    rounded = parts(reference).to(parts(got).dtype).double()
    got, reference, mass = parts(widened(got)), parts(reference), parts(mass).abs()
    bound = info.eps * reference.abs() + share * mass + tiny
    same = (got == rounded) | (got.isnan() & reference.isnan())
    # A result within the bound of the largest finite value may round either way.
    at_limit = got.isinf() & reference.isfinite() & (got.sign() * reference + bound > info.max)
    close = (got - reference).abs() <= bound
    wrong = ~(same | at_limit | (close & reference.isfinite()))
    if wrong.any():
        where = tuple(wrong.nonzero()[0].tolist())
        raise AssertionError(
            f"{int(wrong.sum())} of {wrong.numel()} wrong, first at {where}: "
            f"got {got[where]}, expected {reference[where]} +- {bound[where]}"
        )


def assert_linear_map(got, reference, source):
    """Checks `got` against `reference(source)`, where `reference` only adds and scales."""
    assert_accurate(got, reference(widened(source)), reference(magnitudes(source)))
