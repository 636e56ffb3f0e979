/* Work on named buffers and frames, as applications and graph files describe it. Each step is checked as it
 * is added. A recipe is written into a graph, again whenever a name stands for something else; per-pixel
 * kernels fuse then. For one thread at a time.
 *
 * A step may write a name that is new. That makes scratch memory, which belongs to the recipe: a frame of the
 * size of the step's first input, or a buffer of the size that the step needs. Steps see every frame upright.
 */
#pragma once

#include "infer/preprocess.h"
#include "recipes/call.h"
#include "recipes/program.h"

typedef struct XpuRecipe XpuRecipe;

XpuRecipe *xpu_recipe_new(XpuDevice *device);
/* No graph may still hold its models. */
void xpu_recipe_free(XpuRecipe *recipe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuRecipe, xpu_recipe_free)

/* Whether a per-pixel kernel's first input is filtered when it is larger than the output. At first it is not.
 */
void xpu_recipe_set_antialias(XpuRecipe *recipe, gboolean antialiases);

/* These declare a name, or give it a new value if that suits the steps. The frame's memory is not held. */
gboolean xpu_recipe_set_buffer(XpuRecipe *recipe, const char *name, XpuView view, GError **error);
gboolean xpu_recipe_set_frame(XpuRecipe *recipe, const char *name, const XpuFrame *frame, GError **error);
gboolean xpu_recipe_add_scratch_buffer(XpuRecipe *recipe, const char *name, gint64 size, GError **error);
gboolean xpu_recipe_add_scratch_frame(XpuRecipe *recipe, const char *name, int width, int height,
                                      GError **error);

/* What the steps do to it; 0 for an unknown name too. */
XpuUse xpu_recipe_use(const XpuRecipe *recipe, const char *name);
/* Whether a step reads some of its pixels more than a few times. */
gboolean xpu_recipe_rereads(const XpuRecipe *recipe, const char *name);
/* NULL unless it is a frame. */
const XpuFrame *xpu_recipe_frame(const XpuRecipe *recipe, const char *name);
/* With no buffer unless it is one. */
XpuView xpu_recipe_buffer(const XpuRecipe *recipe, const char *name);

/* The zero value is the default. */
typedef struct {
  const GstStructure *parameters;
  gboolean is_unchecked;
  guint32 grid[3];
  gboolean is_private; /* xpu_recipe_set_parameters() passes it by */
} XpuKernelCallOptions;

/* Lists of names end with NULL. */
gboolean xpu_recipe_add_kernel(XpuRecipe *recipe, XpuUserKernel *kernel, const char *const *names,
                               const XpuKernelCallOptions *options, GError **error);
/* Converts and scales. */
gboolean xpu_recipe_add_conversion(XpuRecipe *recipe, const char *to, const char *from, GError **error);

/* How frames become a model's inputs. */
typedef struct {
  XpuPreprocessing steps;
  gboolean is_placed;     /* else the steps say where */
  XpuPlacement placement; /* of the upright picture */
  gboolean gives_matte;   /* and no colours, so the picture can stay HDR */
} XpuFeed;

/* @names are its inputs and then its outputs, as row-major buffers of float32 or int32. With a @feed,
 * pictures may be frames. */
gboolean xpu_recipe_add_model(XpuRecipe *recipe, XpuModel *model, const char *const *names,
                              const XpuFeed *feed, GError **error);
/* @names are its inputs and outputs, in the order of its buffers. Frames are converted to and from the
 * pictures that it takes. From now on, scratch memory that a step made is not kept from one writing to the
 * next. */
gboolean xpu_recipe_add_program(XpuRecipe *recipe, XpuProgram *program, const char *const *names,
                                GError **error);
gboolean xpu_recipe_add_copy(XpuRecipe *recipe, const char *to, const char *from, GError **error);
gboolean xpu_recipe_add_fill(XpuRecipe *recipe, const char *name, guint32 word, GError **error);

/* For every kernel that has a parameter of a field's name. */
gboolean xpu_recipe_set_parameters(XpuRecipe *recipe, const GstStructure *values, GError **error);

/* With no @graph, it only compiles, and frames need no memory. */
gboolean xpu_recipe_write(XpuRecipe *recipe, XpuGraph *graph, GError **error);
