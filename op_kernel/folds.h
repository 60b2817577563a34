// Every fold: its kernel's name, and its map. folds.asc and folds.aicpu make the kernels.
#pragma once

#include "op_kernel/fold/bin_map.h"
#include "op_kernel/pad/pad_map.h"
#include "op_kernel/pool/average_map.h"

#define ASCOPS_FOR_EACH_FOLD(FOLD) \
  FOLD(reduce_mean, BinMap)        \
  FOLD(pad_grad, PadMap)           \
  FOLD(avg_pool_grad, AverageMap)
