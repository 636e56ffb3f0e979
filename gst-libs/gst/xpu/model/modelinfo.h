/* The .modelinfo file beside a model: upstream's, with keys of our own that begin with "xpu-". */
#pragma once

#include "ir/tensor.h"

#define XPU_MODELINFO_GROUP "modelinfo"

/* Where a key is. */
typedef struct {
  guint number;
  char *section, *key;
} XpuModelinfoLine;

/* All are NULL when the model has none. */
typedef struct {
  char *path;
  GKeyFile *keys;
  GArray *lines; /* XpuModelinfoLine */
} XpuModelinfo;

/* @info starts as zeros, and needs clearing after a failure too. */
gboolean xpu_modelinfo_open(XpuModelinfo *info, const char *model_file, GError **error);
void xpu_modelinfo_clear(XpuModelinfo *info);
/* Fails unless this @key gives a version that can be read. */
gboolean xpu_modelinfo_check_version(const XpuModelinfo *info, const char *key, GError **error);

/* Without quotes round it, or a comment after it. NULL when there is no file, or no such key in it. */
char *xpu_modelinfo_get(const XpuModelinfo *info, const char *section, const char *key);
/* The "dims" of a section, with -1 for one that is dynamic. The rank is -1 when they are absent. */
XpuShape xpu_modelinfo_dims(const XpuModelinfo *info, const char *section);
gboolean xpu_modelinfo_parse_dims(const char *text, XpuShape *shape);
/* A key file's list, which may end with its separator. */
GStrv xpu_modelinfo_split(const char *text, const char *separator);
/* Fails with a message that starts with the file's name. */
gboolean xpu_modelinfo_fail(const XpuModelinfo *info, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* The same, and it ends with the line that has this @key. */
gboolean xpu_modelinfo_fail_at(const XpuModelinfo *info, const char *section, const char *key, GError **error,
                               const char *format, ...) G_GNUC_PRINTF(5, 6);
