"""References for what PyTorch has no operator for, or has in another form."""

import torch

from tests.accuracy import assert_accurate, magnitudes, widened


def window_count(size, span, stride, front, back, ceil_mode):
    count = (size + front + back - span + (stride - 1) * ceil_mode) // stride + 1
    return count - (ceil_mode and (count - 1) * stride >= size + front)


def same_padding(size, kernel, stride):
    total = max(0, (-(-size // stride) - 1) * stride + kernel - size)
    return total // 2, total - total // 2


def average_pool_gradient(grad, sizes, kernel, stride, pads, counts_padding, divisor):
    """Spreads each window over its cells, along the last axes in turn."""
    for i, (size, (front, back)) in enumerate(zip(sizes, pads, strict=True)):
        axis = i - len(sizes)
        least, most = (-front, size + back) if counts_padding else (0, size)
        windows = grad.movedim(axis, 0)
        spread = windows.new_zeros(size, *windows.shape[1:])
        for number, window in enumerate(windows):
            begin = number * stride[i] - front
            end = begin + kernel[i]
            cells = 1 if divisor else min(end, most) - max(begin, least)
            spread[max(begin, 0) : end] += window / cells
        grad = spread.movedim(0, axis)
    return torch.div(grad, divisor or 1)


def max_pool_gradient(grad, indices, shape, axes):
    planes = grad.new_zeros(shape).flatten(-axes)
    chosen = indices.contiguous().long().flatten(-axes)
    return planes.scatter_add_(-1, chosen, grad.flatten(-axes)).reshape(shape)


def convolution_gradients(grad, x, weight, stride, padding, dilation, groups, mask):
    """PyTorch's, and with the four-value padding that it lacks."""
    axes = x.dim() - 2
    if len(padding) == 2 * axes == 4:
        top, bottom, left, right = padding
        padded = torch.nn.functional.pad(x, [left, right, top, bottom])
        dx, dw, db = convolution_gradients(
            grad, padded, weight, stride, [0], dilation, groups, mask
        )
        return (
            dx[..., top : top + x.shape[2], left : left + x.shape[3]] if mask[0] else None,
            dw,
            db,
        )
    window = (stride, padding, dilation, False, [0] * axes, groups)
    return torch.ops.aten.convolution_backward(grad, x, weight, weight.shape[:1], *window, mask)


def assert_convolution(gradients, tensors, *window):
    """`tensors` are grad, input and weight; `window` is stride, padding, dilation and groups."""
    mask = [gradient is not None for gradient in gradients]
    expected = convolution_gradients(*map(widened, tensors), *window, mask)
    masses = convolution_gradients(*map(magnitudes, tensors), *window, mask)
    for got, reference, mass in zip(gradients, expected, masses, strict=True):
        if got is not None:
            assert_accurate(got, reference, mass)
