/* Zones files. docs/events.md gives the format. */
#pragma once

#include "events/zones.h"

enum { XPU_MAX_REGIONS = 256, XPU_MAX_REGION_POINTS = 256, XPU_MAX_REGION_NAME = 100 };

/* Errors name the file and the line. */
XpuZones *xpu_zones_read(const char *path, GError **error);
/* @text is UTF-8 whose lines end in "\n". Errors begin with @file_name and the line, unless that is NULL. */
XpuZones *xpu_zones_parse(const char *text, const char *file_name, GError **error);
/* The text of a file. Names and labels have no line endings. */
char *xpu_zones_format(const XpuZones *zones);
