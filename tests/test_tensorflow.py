"""`avg_pool_grad` against TensorFlow itself, which is too large to be a test requirement.

This needs no torch: `pytest --noconftest tests/test_tensorflow.py` runs it beside TensorFlow alone.
"""

from contextlib import nullcontext

import ascops
import numpy as np
import pytest
from ascops._testing.accuracy import error_share

tf = pytest.importorskip("tensorflow")

CASES = 100


def reference(shape, ksize, strides, padding):
    return lambda grad: tf.raw_ops.AvgPoolGrad(
        orig_input_shape=shape, grad=grad, ksize=ksize, strides=strides, padding=padding
    ).numpy()


@pytest.mark.parametrize("soc", [None, "Ascend910B1", "Ascend950PR_9579"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_matches_tensorflow(soc, dtype, padding):
    generator = np.random.default_rng(0)
    for _ in range(CASES):
        shape = generator.integers(1, [4, 24, 24, 20]).tolist()
        ksize = [1, *generator.integers(1, shape[1:3], endpoint=True).tolist(), 1]
        strides = [1, *generator.integers(1, 6, 2).tolist(), 1]
        pooled = tf.nn.avg_pool2d(tf.zeros(shape), ksize, strides, padding).shape
        grad = generator.standard_normal(tuple(pooled)).astype(dtype)
        # TensorFlow's CPU kernel takes NHWC only, so it is the reference for both layouts.
        first = [[values[i] for i in (0, 3, 1, 2)] for values in (shape, ksize, strides)]
        planes = grad.transpose(0, 3, 1, 2).copy()
        with ascops.emulate(soc) if soc else nullcontext():
            nhwc = ascops.avg_pool_grad(shape, grad, ksize, strides, padding)
            nchw = ascops.avg_pool_grad(first[0], planes, *first[1:], padding, "NCHW")
        for got in (nhwc, nchw.transpose(0, 2, 3, 1)):
            share = error_share(got, reference(shape, ksize, strides, padding), [grad])
            assert share <= 1, (shape, ksize, strides)


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_a_window_wider_than_the_input_follows_the_forward_pass(stride):
    """Here TensorFlow 2.22's AvgPoolGrad is not the gradient of its own AvgPool."""
    for size in range(1, 9):
        for kernel in range(size + 1, 12):
            ksize, strides = [1, kernel, 1, 1], [1, stride, 1, 1]
            impulses = np.eye(size, dtype=np.float32).reshape(size, size, 1, 1)
            jacobian = tf.nn.avg_pool2d(impulses, ksize, strides, "SAME").numpy().reshape(size, -1)
            grad = np.arange(1, jacobian.shape[1] + 1, dtype=np.float32).reshape(1, -1, 1, 1)
            got = ascops.avg_pool_grad([1, size, 1, 1], grad, ksize, strides, "SAME")
            np.testing.assert_allclose(got.ravel(), jacobian @ grad.ravel(), rtol=1e-6)
