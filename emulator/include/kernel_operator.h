// AscendC on the CPU: the calls that the kernels use, under the vendor's names and signatures.
#pragma once

#include "emulator/arithmetic.h"
#include "emulator/control.h"
#include "emulator/copy.h"
#include "emulator/cube.h"
#include "emulator/duplicate.h"
#include "emulator/elementwise.h"
#include "emulator/language.h"
#include "emulator/launch.h"
#include "emulator/queue.h"
#include "emulator/register.h"
#include "emulator/register_select.h"
#include "emulator/select.h"
#include "emulator/simt.h"
#include "emulator/tensor.h"
#include "emulator/transpose.h"
