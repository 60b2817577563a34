"""The signature of each C entry's first phase, without `workspaceSize` and `executor`.

Inputs come first and outputs last. An `in` tensor is read; of a `like` tensor, only the shape and
dtype are.
"""

from typing import NamedTuple


class Parameter(NamedTuple):
    name: str
    kind: str


_PAD = "gradOutput:in self:like padding:ints gradInput:out"
_AVERAGE = (
    "gradOutput:in self:like kernelSize:ints stride:ints padding:ints ceilMode:bool "
    "countIncludePad:bool divisorOverride:int64"
)
_GRAPH_AVERAGE = "inputGrad:in origInputShape:ints ksize:ints strides:ints"
_MAX = "gradOutput:in self:like indices:in"

_SIGNATURES = {
    "aclnnMean": "self:in dim:ints keepDim:bool dtype:dtype out:out",
    "aclnnMeanV2": "self:in dim:ints keepDim:bool noopWithEmptyAxes:bool out:out",
    "aclnnGlobalAveragePool": "self:in out:out",
    "aclnnReplicationPad1dBackward": _PAD,
    "aclnnReplicationPad2dBackward": _PAD,
    "aclnnReplicationPad3dBackward": _PAD,
    "aclnnReflectionPad1dBackward": _PAD,
    "aclnnReflectionPad2dBackward": _PAD,
    "aclnnReflectionPad3dBackward": _PAD,
    "aclnnAvgPool2dBackward": f"{_AVERAGE} cubeMathType:int8 gradInput:out",
    "aclnnAvgPool3dBackward": f"{_AVERAGE} gradInput:out",
    "ascopsAvgPoolGrad": f"{_GRAPH_AVERAGE} padding:text dataFormat:text outGrad:out",
    "ascopsAvgPoolV2Grad": (
        f"{_GRAPH_AVERAGE} paddingMode:text pads:ints dataFormat:text globalPooling:bool "
        "ceilMode:bool exclusive:bool divisorOverride:int64 outGrad:out"
    ),
    "aclnnAdaptiveMaxPool2dBackward": f"{_MAX} gradInput:out",
    "aclnnAdaptiveMaxPool3dBackward": f"{_MAX} gradInput:out",
    "aclnnMaxPool3dWithArgmaxBackward": (
        f"{_MAX} kernelSize:ints stride:ints padding:ints dilation:ints ceilMode:bool gradInput:out"
    ),
    "aclnnConvolutionBackward": (
        "gradOutput:in input:in weight:in biasSizes:ints stride:ints padding:ints dilation:ints "
        "transposed:bool outputPadding:ints groups:int32 outputMask:bools cubeMathType:int8 "
        "gradInput:out gradWeight:out gradBias:out"
    ),
    "ascopsConvolutionInputGrad": (
        "gradOutput:in weight:in inputSize:ints stride:ints padding:ints dilation:ints "
        "groups:int32 gradInput:out"
    ),
}

ENTRIES = {
    entry: tuple(Parameter(*word.split(":")) for word in signature.split())
    for entry, signature in _SIGNATURES.items()
}
