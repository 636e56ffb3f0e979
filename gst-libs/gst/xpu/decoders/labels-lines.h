/* Labels that people type or export line by line. These fill @names as names.h does, and an error begins with
 * its line. */
#pragma once

#include <glib.h>

/* One that is neither empty nor a comment, without the blanks round it. */
typedef struct {
  guint number;
  gboolean follows_gap; /* of empty lines */
  char *text;
} XpuLabelLine;

/* A title, a note or two, the columns' names and a rule under them. */
enum { XPU_MAX_HEADING_LINES = 5 };

/* labels-lines.c: a plain or a numbered list, or a table. For *@doubt, see xpu_labels_load(). */
gboolean xpu_labels_parse_lines(const char *text, GPtrArray *names, char **doubt, GError **error);
/* Whether the line that starts at @text is a comment. "#" alone is a character that a model may read. */
gboolean xpu_labels_is_comment(const char *text);

/* labels-table.c: the fields of a line, without their quotes and blanks. */
GStrv xpu_labels_split(const char *line, char separator);
/* Sets *@is_table, and does nothing more unless the @lines are columns. */
gboolean xpu_labels_parse_table(const GArray *lines, GPtrArray *names, gboolean *is_table, GError **error);
/* As xpu_names_put(). */
gboolean xpu_labels_put(GPtrArray *names, gint64 number, const char *name, guint line, GError **error);

/* labels-map.c: TensorFlow's label map, whose first "item {" is at @start. */
gboolean xpu_labels_is_map(const char *start);
gboolean xpu_labels_parse_map(const char *text, GPtrArray *names, GError **error);
