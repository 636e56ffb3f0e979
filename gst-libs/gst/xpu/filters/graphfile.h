/* Graph files, which chain users' kernels and models. docs/graph-files.md has the format. Every error begins
 * with the file and the line. */
#pragma once

#include "filters/filter-builder.h"

typedef struct XpuGraphFile XpuGraphFile;

/* Compiles its kernels too. */
XpuGraphFile *xpu_graph_file_load(XpuDevice *device, const char *path, GError **error);
void xpu_graph_file_free(XpuGraphFile *file);

gboolean xpu_graph_file_add(const XpuGraphFile *file, XpuFilterBuilder *builder, GError **error);
