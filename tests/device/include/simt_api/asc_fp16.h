#pragma once

__simt_callee__ float __half2float(half);
__simt_callee__ half __float2half_rn(float);
