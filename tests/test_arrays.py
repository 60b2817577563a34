"""Unusual arrays and arguments give the right result, or an error with the output untouched."""

import ascops
import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import as_strided

from tests.accuracy import running_in

# Small whole numbers, averaged over 4 or 8, so that every result is exact.
VALUES = np.arange(96, dtype=np.float32).reshape(3, 4, 8) % 13


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def packed_field(array):
    records = np.zeros(array.shape, [("value", array.dtype), ("tag", np.uint8)])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "negative strides": lambda a: np.flip(np.flip(a).copy()),
    "unaligned": unaligned,
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "field of a record": packed_field,
    "fortran": np.asfortranarray,
    "gaps": lambda a: a.repeat(2, -1)[..., ::2],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_numpy_layouts_as_input_and_output(layout, mode):
    out = layout(np.full((3, 4, 5), np.nan, np.float32))
    with running_in(mode):
        mean = ascops.mean(layout(VALUES), 1)
        result = ascops.replication_pad1d_backward(layout(VALUES), out, (3, 0), out=out)
    np.testing.assert_array_equal(mean, VALUES.mean(1), strict=True)
    assert result is out
    np.testing.assert_array_equal(out[..., 0], VALUES[..., :4].sum(-1))
    np.testing.assert_array_equal(out[..., 1:], VALUES[..., 4:])


def test_read_only_broadcast_and_scalar_inputs(mode):
    with running_in(mode):
        broadcast = ascops.mean(np.broadcast_to(VALUES, (4, *VALUES.shape)), 0)
        assert ascops.mean(np.float32(3)) == 3
    np.testing.assert_array_equal(broadcast, VALUES)


def test_lazily_conjugated_and_negated_tensors():
    real = torch.from_numpy(VALUES)
    conjugated = torch.complex(real, real + 1).conj()
    assert conjugated.is_conj()
    assert conjugated.imag.is_neg()
    for x in (conjugated, conjugated.imag):
        assert torch.equal(ascops.mean(x, 1), x.mean(1))
    for pick in (lambda t: t, lambda t: t.imag):
        out = pick(torch.zeros(3, 8, dtype=torch.complex64).conj())
        assert ascops.mean(pick(conjugated), 1, out=out) is out
        assert torch.equal(out, pick(conjugated).mean(1))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: torch.eye(3).to_sparse(), ascops.AclnnError),
        (lambda: torch.eye(3).to_sparse_csr(), ascops.AclnnError),
        (lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]), ascops.AclnnError),
        (lambda: torch.quantize_per_tensor(torch.ones(3), 0.1, 0, torch.qint8), ascops.AclnnError),
        (lambda: torch.ones(3, device="meta"), ascops.AclnnError),
        (lambda: torch.ones(3, dtype=torch.float8_e5m2), ascops.AclnnError),
        (lambda: torch.masked.masked_tensor(torch.ones(3), torch.ones(3) > 0), TypeError),
        (lambda: np.ma.masked_less(VALUES, 3), TypeError),
        (lambda: np.array(["a"]), ascops.AclnnError),
        (lambda: np.array([None]), ascops.AclnnError),
        (lambda: np.ones((2,) * 17)[(slice(None), 0) * 8], ascops.AclnnError),
        (lambda: [1.0, 2.0], TypeError),
        (lambda: None, TypeError),
    ],
)
def test_what_is_not_a_plain_dense_array_is_refused(make, error):
    x = make()
    with pytest.raises(error):
        ascops.mean(x)


def test_kinds_do_not_mix():
    tensor = torch.from_numpy(VALUES)
    for first, second in ((VALUES, tensor), (tensor, VALUES)):
        with pytest.raises(TypeError):
            ascops.replication_pad1d_backward(first, second, 0)
        with pytest.raises(TypeError):
            ascops.mean(first, 1, out=second[:, 0])


def test_none_is_no_array_but_is_a_null_pointer():
    with pytest.raises(TypeError, match="input must be an array, not None"):
        ascops.replication_pad1d_backward(VALUES, None, 0)
    with pytest.raises(ascops.AclnnError, match="self") as refused:
        ascops.aclnn.aclnnReplicationPad1dBackward(VALUES, None, [0, 0], VALUES.copy())
    assert refused.value.status == 161001


def test_arguments_bind_as_in_any_function():
    np.testing.assert_array_equal(
        ascops.mean(keepdim=True, x=VALUES, dim=2)[..., 0], VALUES.mean(2)
    )
    for args, kwargs in [((), {}), ((VALUES,), {"axis": 0}), ((VALUES, 0), {"dim": 0})]:
        with pytest.raises(TypeError, match="argument"):
            ascops.mean(*args, **kwargs)
    with pytest.raises(TypeError, match="positional"):
        ascops.mean(VALUES, 0, False, np.float32)


def test_a_view_past_its_storage_is_refused():
    with pytest.raises(ascops.AclnnError, match="reaches past"):
        ascops.mean(as_strided(np.ones(4, np.float32), (5,), (4,)))
    shrunk = torch.ones(8)
    shrunk.untyped_storage().resize_(16)
    with pytest.raises(ascops.AclnnError, match="reaches past"):
        ascops.mean(shrunk)


def test_a_graph_is_never_silently_lost():
    x = torch.ones(4, requires_grad=True)
    assert ascops.mean(x).grad_fn is not None
    with pytest.raises(ascops.AclnnError, match="requires grad"):
        ascops.mean(x, out=torch.empty(()))
    with torch.no_grad():
        assert ascops.mean(x) == 1


def test_autograd_sees_a_write_to_out():
    saved = torch.ones(4)
    loss = (torch.ones(4, requires_grad=True) * saved).sum()
    ascops.mean(torch.zeros(2, 4), 0, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: np.broadcast_to(np.ones((3, 8), np.float32), (3, 8)), "read-only"),
        (lambda x: as_strided(np.ones(24, np.float32), (3, 8), (4, 4)), "overlap itself"),
        (lambda x: x[:, 0], "overlaps"),
        (lambda x: np.ones((3, 7), np.float32), "shape"),
        (lambda x: np.ones((3, 8), np.int32), "int32"),
    ],
)
def test_a_bad_out_is_refused_and_untouched(make, message, mode):
    x = VALUES.copy()
    out = make(x)
    before = out.copy()
    with running_in(mode), pytest.raises(ascops.AclnnError, match=message) as refused:
        ascops.mean(x, 1, out=out)
    assert refused.value.status == 161002
    np.testing.assert_array_equal(out, before)


# Cut to 32 or 64 bits, each of these would be a harmless 1.
@pytest.mark.parametrize("huge", [2**32 + 1, 2**64 + 1, 1 - 2**64, 10**100 + 1])
def test_huge_integers_are_not_truncated(huge):
    image = VALUES[None]
    calls = [
        lambda: ascops.mean(VALUES, huge),
        lambda: ascops.replication_pad1d_backward(VALUES, VALUES[..., 1:], (huge, 0)),
        lambda: ascops.avg_pool2d_backward(image, image, huge, 1),
        lambda: ascops.avg_pool2d_backward(image, image, 1, huge),
        lambda: ascops.avg_pool_grad((huge, 3, 4, 8), image, 1, 1, "VALID"),
    ]
    for call in calls:
        with pytest.raises(ascops.AclnnError):
            call()


def test_a_huge_divisor_is_exact_or_refused():
    got = ascops.avg_pool2d_backward(VALUES, VALUES, 1, divisor_override=2**40)
    np.testing.assert_array_equal(got, VALUES / 2**40)
    with pytest.raises(ascops.AclnnError, match="64-bit"):
        ascops.avg_pool2d_backward(VALUES, VALUES, 1, divisor_override=2**64 + 1)


@pytest.mark.parametrize("arguments", [(1.0,), ("1",), ([0.5],), (0, "yes"), (0, 2)])
def test_arguments_of_the_wrong_type(arguments):
    with pytest.raises(TypeError):
        ascops.mean(VALUES, *arguments)


def test_an_output_too_large_to_allocate():
    side = 2**26  # 16 PiB, more than any address space.
    with pytest.raises(MemoryError):
        ascops.avg_pool_grad((1, side, side, 1), VALUES[:1, :1, :1, None], side, side, "VALID")
