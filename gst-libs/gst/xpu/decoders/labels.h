/* The names of a model's classes, as an array of GQuark. */
#pragma once

#include <glib.h>

/* From the result of names.h. A class that has no name gets its number. */
GArray *xpu_labels_from_names(const GPtrArray *names);
/* From a file in any of the forms of names.h. A line that may or may not be a label, such as a heading, is
 * taken for one. *@doubt is then the error to give, unless the model has just as many classes. */
GArray *xpu_labels_load(const char *path, char **doubt, GError **error);
/* Names each class up to @n_classes by its number, if it has no name. */
void xpu_labels_fill(GArray *labels, guint n_classes);
/* For a model that does not tell how many classes it has: as far as the numbers among @names reach. */
void xpu_labels_fill_to_named(GArray *labels, const char *names);
GQuark xpu_labels_background(void);
/* A class past the end is named by its number too. */
GQuark xpu_labels_get(const GArray *labels, guint class_index);

/* A flag for each label, and one more for the classes past the end: whether it is in @names, a
 * comma-separated list. With no names, all are set. */
guint32 *xpu_labels_select(const GArray *labels, const char *names, GError **error);
/* The first of those flags that is not set, or G_MAXUINT. */
guint xpu_labels_first_dropped(const guint32 *kept, guint n_flags);
