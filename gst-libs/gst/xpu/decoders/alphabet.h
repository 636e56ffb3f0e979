/* The symbols that a model which reads text can give. */
#pragma once

#include "model/network.h"

/* How an alphabet names CTC's blank, which is the symbol for nothing. */
#define XPU_BLANK "<blank>"

/* Adds a string for each to @symbols. @text has one a line, or all its characters in one line. An error
 * continues a sentence that starts with the file's name. */
gboolean xpu_alphabet_parse(const char *text, GPtrArray *symbols, GError **error);
gboolean xpu_alphabet_is_in_metadata(const XpuNetwork *network);
/* Of GQuark: those of the file at @path, or of the model's metadata when that is NULL. */
GArray *xpu_alphabet_load(const XpuNetwork *network, const char *path, GError **error);

/* Whether it suits a model with @n_classes, once the blank and the space that it may leave out are added. */
gboolean xpu_alphabet_fits(const GArray *alphabet, gint64 n_classes);
/* Adds those to one that fits. The blank becomes 0, which is no quark. */
void xpu_alphabet_complete(GArray *alphabet, gint64 n_classes);
