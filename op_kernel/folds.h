// Every fold: its kernel's name, and its map. folds.asc and folds.aicpu make the kernels.
#pragma once

#include "op_kernel/fold/bin_map.h"
#include "op_kernel/pad/pad_map.h"
#include "op_kernel/pool/adaptive_map.h"
#include "op_kernel/pool/average_map.h"
#include "op_kernel/pool/window_map.h"

#define ASCOPS_FOR_EACH_FOLD(FOLD)     \
  FOLD(reduce_mean, BinMap)            \
  FOLD(pad_grad, PadMap)               \
  FOLD(avg_pool, WindowMap)            \
  FOLD(avg_pool_grad, AverageMap)      \
  FOLD(adaptive_avg_pool, AdaptiveMap) \
  FOLD(adaptive_avg_pool_grad, AdaptiveMap)
