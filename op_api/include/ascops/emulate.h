/* Strict mode. Only the CPU library has these. */
#pragma once

#include "ascops/ascops.h"

/* Makes the calling thread's next executors plan for a chip, such as "Ascend910B1", and run under
 * the checker. Null returns to fast mode. */
ASCOPS_API aclnnStatus ascopsEmulate(const char* soc);

/* The launches of the calling thread's latest checked run, as JSON. */
ASCOPS_API const char* ascopsDescribeLaunches(void);
