/* A zones file as the page has it, in JSON:
 *
 *   {"file": NAME, "revision": TEXT, "anchor": "bottom", "regions": [{"kind": "zone", "name": "porch",
 *    "points": [x, y, ...], "labels": "person;dog", "dwell": 10, "anchor": "bottom", "origin": 0}]}
 *
 * "origin" is a region's place in the file that was loaded, whose comments it keeps. */
#pragma once

#include <glib.h>

/* A file that does not exist has no regions. */
char *zones_document_load(const char *path, GError **error);
/* Writes only what xpuevents reads back as the same. It fails with XPU_ERROR_BUSY when the file is no longer
 * the revision that the page had. */
gboolean zones_document_save(const char *path, GBytes *json, GError **error);
