/* Printing constants into GLSL, the same in every locale. */
#pragma once

#include <glib.h>

typedef struct {
  char text[48];
} XpuGlslFloat;

/* A literal with exactly this value, infinities and NaN included. */
XpuGlslFloat xpu_glsl_float(float value);

/* With no suffix, so that #if can test it. */
void xpu_glsl_define(GString *source, const char *name, gint64 value);

typedef struct {
  const char *name;
  gint64 value;
} XpuGlslDefine;

/* The list ends with a NULL name. */
void xpu_glsl_define_all(GString *source, const XpuGlslDefine *defines);

/* Cuts a compiler's @error down to its first fault, with @name for the source's. */
void xpu_glsl_name_fault(const char *name, GError **error);
