#pragma once

#include "../tool.h"

extern const Command QUANTIZE_COMMAND;
