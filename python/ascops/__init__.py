"""Ascend NPU operators in AscendC that also run on any CPU."""

from ascops import aclnn
from ascops._errors import AclnnError
from ascops._explain import Explanation, explain
from ascops._ops.avg_pool_grad import (
    avg_pool2d_backward,
    avg_pool3d_backward,
    avg_pool_grad,
    avg_pool_v2_grad,
)
from ascops._ops.conv_grad import conv2d_input, convolution_backward
from ascops._ops.max_pool_grad import (
    adaptive_max_pool2d_backward,
    adaptive_max_pool3d_backward,
    max_pool3d_with_indices_backward,
)
from ascops._ops.pad_grad import (
    reflection_pad1d_backward,
    reflection_pad2d_backward,
    reflection_pad3d_backward,
    replication_pad1d_backward,
    replication_pad2d_backward,
    replication_pad3d_backward,
)
from ascops._ops.reduce_mean import global_average_pool, mean, reduce_mean
from ascops._trace import Launch, Trace, emulate

__all__ = [
    "AclnnError",
    "Explanation",
    "Launch",
    "Trace",
    "aclnn",
    "adaptive_max_pool2d_backward",
    "adaptive_max_pool3d_backward",
    "avg_pool2d_backward",
    "avg_pool3d_backward",
    "avg_pool_grad",
    "avg_pool_v2_grad",
    "conv2d_input",
    "convolution_backward",
    "emulate",
    "explain",
    "global_average_pool",
    "max_pool3d_with_indices_backward",
    "mean",
    "reduce_mean",
    "reflection_pad1d_backward",
    "reflection_pad2d_backward",
    "reflection_pad3d_backward",
    "replication_pad1d_backward",
    "replication_pad2d_backward",
    "replication_pad3d_backward",
]
