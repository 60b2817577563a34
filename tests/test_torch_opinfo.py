"""PyTorch's own samples and error inputs, with the override on."""

import ascops.torch
import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map

from tests.accuracy import A2, FLOATS, REGBASE, running_in

pytest.importorskip("expecttest", reason="PyTorch's OpInfo needs expecttest")

from torch.testing._internal.common_methods_invocations import SampleInput, op_db

# The operator of ours that each must reach, by the end of its name.
REACHES = {
    "mean": "mean",
    "pad.reflect": "_backward",
    "pad.replicate": "_backward",
    "pad.replicate_negative": "_backward",
    **{f"avg_pool{n}d": f"avg_pool{max(n, 2)}d_backward" for n in (1, 2, 3)},
    **{f"adaptive_max_pool{n}d": f"max_pool{max(n, 2)}d_backward" for n in (1, 2, 3)},
    **{f"adaptive_avg_pool{n}d": f"adaptive_avg_pool{max(n, 2)}d_backward" for n in (1, 2, 3)},
    **{f"max_pool{n}d": f"max_pool{max(n, 2)}d_with_indices_backward" for n in (1, 2, 3)},
    **{f"conv{n}d": "convolution_backward" for n in (1, 2, 3)},
    **{f"conv_transpose{n}d": "convolution_backward" for n in (1, 2, 3)},
}
INFOS = {info.full_name.removeprefix("nn.functional."): info for info in op_db}
EXPECTED_REASONS = {"an empty tensor", "complex to real"}


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    ascops.torch.reset_stats()


def forward_and_backward(info, sample, convert, cotangent=None):
    def prepared(x):
        if not torch.is_tensor(x):
            return x
        return convert(x.detach()).requires_grad_()

    first, args, kwargs = tree_map(prepared, (sample.input, sample.args, sample.kwargs))
    result = tree_leaves(info(first, *args, **kwargs))[0]
    cotangent = torch.randn_like(result) if cotangent is None else cotangent
    leaves = [x for x in tree_leaves((first, args, kwargs)) if torch.is_tensor(x)]
    return cotangent, [result, *torch.autograd.grad(result, leaves, convert(cotangent))]


def strided(x):
    return torch.stack([x, torch.full_like(x, torch.nan)], -1)[..., 0]


def cases():
    for name in REACHES:
        # Convolutions of the wide types stay with PyTorch.
        wide = [] if "conv" in name else [torch.float64, torch.complex64]
        for dtype in (*FLOATS, *wide):
            if dtype in INFOS[name].supported_backward_dtypes("cpu"):
                yield name, dtype, "fast"
        yield from ((name, torch.float32, soc) for soc in (A2, REGBASE))


@pytest.mark.parametrize("layout", [torch.clone, strided], ids=["contiguous", "strided"])
@pytest.mark.parametrize(("name", "dtype", "where"), list(cases()), ids=str)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_samples(name, dtype, where, layout):
    info = INFOS[name]
    samples = list(info.sample_inputs("cpu", dtype, requires_grad=True))
    if name.startswith("max_pool"):  # These have thousands.
        samples = samples[:: len(samples) // 100]
    if "adaptive_avg" in name:  # Only an output size of 1 is a mean, and 2-D has no such sample.
        samples.append(SampleInput(samples[-1].input, 1))
    for sample in samples:
        with ascops.torch.enabled(always=True), running_in(where):
            cotangent, got = forward_and_backward(info, sample, layout)
        # PyTorch sums some 16-bit gradients in 16 bits, so the reference is float64.
        wide = torch.float64 if dtype in FLOATS else dtype
        _, expected = forward_and_backward(
            info, sample, lambda x, to=wide: layout(x.to(to)), cotangent
        )
        if "pad" in name:  # PyTorch's forward pass.
            got, expected = got[1:], expected[1:]
        for ours, theirs in zip(got, expected, strict=True):
            tolerances = {}
            if "conv" in name and dtype == torch.float32:
                tolerances = {"rtol": 1.3e-6, "atol": 2**-16 * theirs.abs().max().item()}
            torch.testing.assert_close(ours, theirs.to(ours.dtype), equal_nan=True, **tolerances)
    stats = ascops.torch.stats()
    assert any(ran.endswith(REACHES[name]) for ran in stats.ran)
    assert {reason for _, reason in stats.passed} <= EXPECTED_REASONS


@pytest.mark.parametrize("name", [name for name in REACHES if INFOS[name].error_inputs_func])
def test_error_inputs(name):
    info = INFOS[name]
    for error in info.error_inputs("cpu"):
        sample = error.sample_input
        with (
            ascops.torch.enabled(always=True),
            pytest.raises(error.error_type, match=error.error_regex or None),
        ):
            info(sample.input, *sample.args, **sample.kwargs)
    assert not ascops.torch.stats().ran
