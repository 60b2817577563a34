"""aten's padding gradients."""

from ascops._ops import pad
from ascops.torch._replacement import like_input, replace

for _name in pad.__all__:
    replace(getattr(pad, _name), "pad", shapes=like_input)
