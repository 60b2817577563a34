#pragma once

__simt_callee__ float __uint_as_float(uint32_t);
