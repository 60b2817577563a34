"""Average pooling and its gradients, with PyTorch's arguments or the graph operators'."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from ascops._ops import common
from ascops._ops.common import per_axis, with_strides
from ascops._runtime.api import Function, operator
from ascops._runtime.arguments import Array, as_ints
from ascops._runtime.library import Chip, declare
from ascops._runtime.record import Output, Request
from ascops._runtime.spec import Ints, Spec
from ascops.routing import clamp_strides

__all__ = [
    "adaptive_avg_pool2d",
    "adaptive_avg_pool2d_backward",
    "adaptive_avg_pool3d",
    "adaptive_avg_pool3d_backward",
    "avg_pool2d",
    "avg_pool2d_backward",
    "avg_pool3d",
    "avg_pool3d_backward",
    "avg_pool_grad",
    "avg_pool_v2_grad",
]

_WINDOW = "ceilMode:bool countIncludePad:bool divisorOverride:int64"
_TORCH = f"gradOutput:in self:like kernelSize:ints stride:ints padding:ints {_WINDOW}"
_GRAPH = "inputGrad:in origInputShape:ints ksize:ints strides:ints"
declare(
    "aclnnAvgPool2d",
    f"self:in kernelSize:ints strides:ints paddings:ints {_WINDOW} cubeMathType:int8 out:out",
)
declare("aclnnAvgPool3d", f"self:in kernelSize:ints stride:ints padding:ints {_WINDOW} out:out")
declare("aclnnAvgPool2dBackward", f"{_TORCH} cubeMathType:int8 gradInput:out")
declare("aclnnAvgPool3dBackward", f"{_TORCH} gradInput:out")
declare("ascopsAvgPoolGrad", f"{_GRAPH} padding:text dataFormat:text outGrad:out")
declare(
    "ascopsAvgPoolV2Grad",
    f"{_GRAPH} paddingMode:text pads:ints dataFormat:text globalPooling:bool ceilMode:bool "
    "exclusive:bool divisorOverride:int64 outGrad:out",
)


def _window_means(x: Array, windows: Sequence[Ints], counts_padding: bool, divisor: Any) -> Array:
    """Average pooling over the last axes. PyTorch's own takes no uneven padding.

    For each axis, `windows` has their count, kernel size, stride, and front and back padding.
    """
    import torch

    total = x.to(torch.promote_types(x.dtype, torch.float32))
    for axis, (count, kernel, step, front, back) in enumerate(windows, -len(windows)):
        size = x.shape[axis]
        beyond = (count - 1) * step + kernel - front - size
        rows = torch.nn.functional.pad(total.movedim(axis, -1), (front, max(beyond, 0)))
        rows = rows.unfold(-1, kernel, step)[..., :count, :].sum(-1)
        if not divisor:
            least, most = (-front, size + back) if counts_padding else (0, size)
            begins = torch.arange(count, device=x.device) * step - front
            rows = rows / ((begins + kernel).clamp(max=most) - begins.clamp(min=least))
        total = rows.movedim(-1, axis)
    return (total / (divisor or 1)).to(x.dtype)


def _result(input: Spec, axes: int) -> tuple[Output]:
    """PyTorch's 3-D results are contiguous whatever the input is."""
    return (Output(input.dtype, axes == 2 and input.is_channels_last(4)),)


def _like(input: Any, grad: Array) -> Array:
    """Stands for an input of which the gradient needs only the shape, so that none is kept."""
    return grad.new_empty(()).expand(input.shape)


def _obstacle(input: Array, *others: Array) -> str | None:
    return common.tensor_obstacle(common.REAL_FLOATS, input, *others)


def _avg_pool(axes: int) -> tuple[Function, Function]:
    name = f"avg_pool{axes}d"

    def window(call: Any) -> tuple[Any, ...]:
        lists = (call.kernel_size, call.stride or (), call.padding)
        return *lists, call.ceil_mode, call.count_include_pad, call.divisor_override or None

    def obstacle(
        input: Array,
        kernel_size: Ints,
        stride: Any = (),
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> str | None:
        if axes == 3 and common.named(input.dtype) in common.SHORT_FLOATS and input.is_cpu:
            return f"dtype {input.dtype}"
        sizes = zip(input.shape[-3:], per_axis(kernel_size, 3), strict=False)
        if axes == 3 and any(common.surely(size < span) for size, span in sizes):
            return "an input smaller than the kernel"
        if divisor_override == 0:  # To the C entry, that means no override.
            return "divisor_override is 0"
        return _obstacle(input)

    def derivative(call: Any, grad: Array) -> dict[str, Array]:
        return {"input": common.traceable(backward)(grad, _like(call.input, grad), *window(call))}

    @operator(name, derivative=derivative, obstacle=obstacle)
    def forward(
        input: Spec,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = (0,),
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Request:
        """Average pooling. A stride of None or [] is the kernel size."""
        window = (kernel_size, stride or (), padding, ceil_mode, count_include_pad)
        options = (divisor_override or 0, *[common.KEEP_DTYPE] * (axes == 2))
        return Request(f"aclnnAvgPool{axes}d", (input, *window, *options), _result(input, axes))

    @operator(
        f"{name}_backward",
        derivative=lambda call, grad: {
            "grad_output": common.traceable(forward)(grad, *window(call))
        },
        obstacle=lambda grad, input, *others: obstacle(input, *others) or _obstacle(input, grad),
    )
    def backward(
        grad_output: Spec,
        input: Spec,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = (0,),
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Request:
        """The gradient of average pooling. A stride of None or [] is the kernel size."""

        def clamp(request: Request, chip: Chip) -> Request:
            sizes = input.shape[-axes:], grad_output.shape[-axes:], [2 * n for n in padding]
            return with_strides(request, "stride", clamp_strides(stride or (), *sizes, kernel_size))

        window = (kernel_size, stride or (), padding, ceil_mode, count_include_pad)
        options = (divisor_override or 0, *[common.KEEP_DTYPE] * (axes == 2))
        arguments = (grad_output, input, *window, *options)
        return Request(f"aclnnAvgPool{axes}dBackward", arguments, _result(input, axes), clamp)

    return forward, backward


def _adaptive_avg_pool(axes: int) -> tuple[Function, Function]:
    name, entry = f"adaptive_avg_pool{axes}d", f"aclnnAdaptiveAvgPool{axes}d"
    declare(entry, "self:in outputSize:ints out:out")
    declare(f"{entry}Backward", "gradOutput:in self:like out:out")

    def derivative(call: Any, grad: Array) -> dict[str, Array]:
        return {"input": common.traceable(backward)(grad, _like(call.input, grad))}

    @operator(name, derivative=derivative, obstacle=lambda input, output_size: _obstacle(input))
    def forward(input: Spec, output_size: Ints) -> Request:
        """Adaptive average pooling. `output_size` may be larger than the input."""
        return Request(entry, (input, output_size), _result(input, axes))

    def second_derivative(call: Any, grad: Array) -> dict[str, Array]:
        return {"grad_output": common.traceable(forward)(grad, call.grad_output.shape[-axes:])}

    @operator(
        f"{name}_backward",
        derivative=second_derivative,
        obstacle=lambda grad, input: _obstacle(input, grad),
    )
    def backward(grad_output: Spec, input: Spec) -> Request:
        """The gradient of adaptive average pooling."""
        return Request(f"{entry}Backward", (grad_output, input), _result(input, axes))

    return forward, backward


avg_pool2d, avg_pool2d_backward = _avg_pool(2)
avg_pool3d, avg_pool3d_backward = _avg_pool(3)
adaptive_avg_pool2d, adaptive_avg_pool2d_backward = _adaptive_avg_pool(2)
adaptive_avg_pool3d, adaptive_avg_pool3d_backward = _adaptive_avg_pool(3)


def _plane(data_format: str) -> slice:
    return slice(-3, -1) if data_format == "NHWC" else slice(-2, None)


def _in_plane(values: Ints, data_format: str) -> Any:
    return values[_plane(data_format)] if len(values) == 4 else values


def _clamp_graph(pads: Ints, data_format: str, request: Request, chip: Chip) -> Request:
    grad, shape, ksize, strides = request.arguments[:4]
    plane, merged = _plane(data_format), list(strides)
    sizes = shape[plane], grad.shape[plane], [sum(pads[:2]), sum(pads[2:])]
    clamped = clamp_strides(_in_plane(strides, data_format), *sizes, _in_plane(ksize, data_format))
    merged[plane if len(strides) == 4 else slice(None)] = clamped
    return with_strides(request, "strides", tuple(merged))


def _graph_derivative(call: Any, grad: Array) -> dict[str, Array]:
    """For AvgPoolV2Grad, and for AvgPoolGrad, which lacks some of its attributes."""
    given, layout = vars(call), call.data_format
    mode = given.get("padding_mode") or call.padding
    sizes, counts = grad.shape[_plane(layout)], call.grad.shape[_plane(layout)]
    kernels, steps = (per_axis(_in_plane(each, layout), 2) for each in (call.ksize, call.strides))
    if given.get("global_pooling"):
        kernels, steps, mode = sizes, sizes, "VALID"
    windows, channel = [], -1 if layout == "NHWC" else -3
    for i, (count, kernel, step) in enumerate(zip(counts, kernels, steps, strict=True)):
        total = max(0, (count - 1) * step + kernel - sizes[i]) if mode == "SAME" else 0
        pads = call.pads[2 * i :][:2] if mode == "CALCULATED" else (total // 2, total - total // 2)
        windows.append((count, kernel, step, *pads))
    divisors = not given.get("exclusive", True), given.get("divisor_override")
    means = _window_means(grad.movedim(channel, -3), windows, *divisors)
    return {"grad": means.movedim(-3, channel)}


@operator(derivative=_graph_derivative)
def avg_pool_grad(
    orig_input_shape: Ints,
    grad: Spec,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
) -> Request:
    """TensorFlow's AvgPoolGrad. `padding` is SAME or VALID; only real cells count in a divisor."""
    arguments = (grad, orig_input_shape, ksize, strides, padding, data_format)
    clamp = partial(_clamp_graph, (), data_format)
    return Request("ascopsAvgPoolGrad", arguments, (Output(grad.dtype),), clamp)


@operator(derivative=_graph_derivative)
def avg_pool_v2_grad(
    orig_input_shape: Ints,
    grad: Spec,
    ksize: Ints,
    strides: Ints,
    padding_mode: str = "CALCULATED",
    pads: Annotated[Ints, partial(as_ints, count=4)] = (0, 0, 0, 0),
    data_format: str = "NCHW",
    global_pooling: bool = False,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: int | None = 0,
) -> Request:
    """The graph operator AvgPoolV2Grad.

    `pads` (top, bottom, left, right) and `ceil_mode` count only under CALCULATED.
    """
    arguments = (grad, orig_input_shape, ksize, strides, padding_mode, pads, data_format)
    options = (global_pooling, ceil_mode, exclusive, divisor_override or 0)
    clamp = partial(_clamp_graph, pads if padding_mode == "CALCULATED" else (), data_format)
    return Request("ascopsAvgPoolV2Grad", (*arguments, *options), (Output(grad.dtype),), clamp)
