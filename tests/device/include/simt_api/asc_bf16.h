#pragma once

__simt_callee__ float __bfloat162float(bfloat16_t);
__simt_callee__ bfloat16_t __float2bfloat16_rn(float);
