// The SIMT function of estimate.cpp. This file's memory accesses are watched.
#include "kernel_operator.h"

namespace {

__simt_vf__ void Divide(uint32_t* to, const uint32_t* from, uint32_t count) {
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) to[i] = from[i] / 7;
}

}  // namespace

void DivideInThreads(uint32_t* to, const uint32_t* from, uint32_t count) {
  asc_vf_call<Divide>(dim3(1024), to, from, count);
}
