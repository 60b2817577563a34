"""The signature of each C entry's first phase, without `workspaceSize` and `executor`.

Inputs come first and outputs last. An `in` tensor is read; of a `like` tensor, only the shape and
dtype are.
"""

from typing import NamedTuple


class Parameter(NamedTuple):
    name: str
    kind: str


_PAD = "gradOutput:in self:like padding:ints gradInput:out"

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
}

ENTRIES = {
    entry: tuple(Parameter(*word.split(":")) for word in signature.split())
    for entry, signature in _SIGNATURES.items()
}
