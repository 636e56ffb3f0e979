/* Turns the steps of a plan into GLSL. A plan's steps may be generated on several threads at once. */
#pragma once

#include "base/alarm.h"
#include "codegen/tiles.h"
#include "ir/plan.h"

/* Binding 0 is the step's allocation. Its reads follow, then the constants if there are any, and then an
 * XpuAlarm if it has one. */
typedef struct {
  char *source;
  GBytes *constants;
  guint n_bindings;
  gboolean checks_halves, checks_integers; /* With either, it has an alarm. */
  int subgroup_size;                       /* that the kernel must run with, in full subgroups; 0 for any */
  gboolean runs_backwards;                 /* from its last workgroup to its first */
  XpuFamily family;
  guint32 grid[3];
  char *variant; /* the template and its tiling, for people to read */
  double flops;
} XpuShader;

/* @tile is for a step that xpu_gemm_of() accepts. NULL takes the best by the cost model. */
XpuShader *xpu_codegen(const XpuPlan *plan, const XpuStep *step, const XpuTile *tile, GError **error);
void xpu_shader_free(XpuShader *shader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuShader, xpu_shader_free)
