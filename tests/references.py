"""The package's references, for tests that hold tensors."""

from ascops._testing import avg_pool, conv, max_pool
from ascops._testing.accuracy import error_share

from benchmarks.tensors import as_array, as_tensor


def average_pool_gradient(grad, *windows):
    return as_tensor(avg_pool.spread(as_array(grad), *windows))


def max_pool_gradient(grad, indices, shape, axes):
    return as_tensor(max_pool.scatter(axes, as_array(grad), shape, as_array(indices)))


def assert_convolution(gradients, tensors, stride, padding, dilation, groups, transposed=False):
    """`tensors` are grad, input and weight."""
    mask = [gradient is not None for gradient in gradients]
    attributes = (None, stride, padding, dilation, transposed, [0], groups, mask)
    got, arrays = as_array(tuple(gradients)), as_array(tuple(tensors))
    assert error_share(got, lambda *wide: conv.gradients(*wide, *attributes), arrays) <= 1


def assert_forward_convolution(result, tensors, *attributes):
    """`tensors` are input, weight, and the bias if there is one."""

    def reference(x, weight, bias=None):
        return conv.forward(x, weight, bias, *attributes)

    assert error_share(as_array(result), reference, as_array(tuple(tensors))) <= 1
