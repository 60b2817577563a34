"""`avg_pool_grad` against TensorFlow itself, which is too large to be a test requirement.

This needs no torch: `pytest --noconftest tests/test_tensorflow.py` runs it beside TensorFlow alone.
"""

from contextlib import nullcontext

import ascops
import numpy as np
import pytest
from ascops._smoke_references import error_share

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
        most = np.array(shape[1:3]) + (1 if padding == "VALID" else 4)
        ksize = [1, *generator.integers(1, most).tolist(), 1]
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
            share = error_share([got], reference(shape, ksize, strides, padding), [grad])
            assert share <= 1, (shape, ksize, strides)
