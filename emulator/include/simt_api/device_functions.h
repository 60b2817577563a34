#pragma once

#include "emulator/simt.h"
