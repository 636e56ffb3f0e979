/* GKeyFile keeps no line numbers, and knows only one way to write a comment. */
#pragma once

#include "model/modelinfo.h"

/* Lists the keys of @text in *@lines, and returns the text for GKeyFile. An error begins with its line. */
char *xpu_modelinfo_read_lines(const char *text, GArray **lines, GError **error);
