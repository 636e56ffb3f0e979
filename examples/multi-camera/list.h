/* The file that lists the cameras: "URI", "NAME URI" or "NAME URI ZONES" on each line. */
#pragma once

#include "watched.h"

typedef struct {
  char *uri;
  Watched zones; /* with no path for a camera that has none */
} Listing;

/* Returns a table from names to Listing. Zones files are looked for beside the list, which is at @path. */
GHashTable *list_parse(const char *text, const char *path, GError **error);
