#pragma once

#include "../tool.h"

extern const Command ZONES_COMMAND;
