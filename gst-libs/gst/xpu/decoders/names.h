/* The forms that a list of class names comes in. docs/inputs.md shows them. Each function fills @names,
 * an array that owns its strings, by class. A class that the list skips is NULL. */
#pragma once

#include <glib.h>

/* names.c: tells the form by the text. For *@doubt, see xpu_labels_load(). */
gboolean xpu_names_parse(const char *text, GPtrArray *names, char **doubt, GError **error);

/* names-list.c: fails for a class that is out of range, or has a name already. */
gboolean xpu_names_put(GPtrArray *names, gint64 number, const char *name, GError **error);

/* names-json.c */
gboolean xpu_names_parse_json(const char *text, GPtrArray *names, GError **error);

/* names-yaml.c: a list or a dictionary as Python prints it, */
gboolean xpu_names_parse_python(const char *text, GPtrArray *names, GError **error);
/* and the value of a YAML key, which starts a line of @text at @key. */
gboolean xpu_names_parse_yaml(const char *text, const char *key, GPtrArray *names, GError **error);
