/* A filter's recipe while it is built, for one size of frame. It reads the frame "input", and writes
 * "output". */
#pragma once

#include "recipes/recipe.h"

typedef struct {
  XpuDevice *device;
  XpuRecipe *recipe;
  GPtrArray *states;    /* the names of buffers that carry over from frame to frame, and start as zeros */
  GHashTable *builtins; /* source -> XpuUserKernel */
  GStringChunk *names;
  guint n_names;
  GString *warnings;     /* of what was assumed about its models */
  gboolean antialiases;  /* unless a model's own options say otherwise */
  double pixel_aspect;   /* a pixel's width over its height, in the upright picture */
  XpuProvider *provider; /* for the models of a graph file; borrowed, or NULL */
} XpuFilterBuilder;

XpuFilterBuilder *xpu_filter_builder_new(XpuDevice *device, gboolean antialiases, double pixel_aspect);
void xpu_filter_builder_free(XpuFilterBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuFilterBuilder, xpu_filter_builder_free)

/* A new name, which no graph file can have. It lasts as long as @builder. */
const char *xpu_filter_builder_new_name(XpuFilterBuilder *builder, const char *stem);
/* Adds one of our own kernels. */
gboolean xpu_filter_builder_add_builtin(XpuFilterBuilder *builder, const char *name, const char *source,
                                        const char *const *names, const XpuKernelCallOptions *options,
                                        GError **error);
/* Declares a buffer that carries over from frame to frame. */
gboolean xpu_filter_builder_add_state(XpuFilterBuilder *builder, const char *name, gint64 size,
                                      GError **error);

/* Sets a kernel's parameter that is a vector. */
void xpu_filter_set_numbers(GstStructure *parameters, const char *name, const double *values, guint count);
