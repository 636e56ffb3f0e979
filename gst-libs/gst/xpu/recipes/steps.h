/* The inside of a recipe, for the files that build it and write it. */
#pragma once

#include "model/workspace.h"
#include "recipes/recipe.h"

typedef struct XpuOperand {
  char *name;
  gboolean is_frame, is_scratch;
  XpuView view; /* holds a reference; of a scratch frame, only the buffer */
  XpuFrame frame;
  const struct XpuOperand *sized_like; /* of a scratch frame, or NULL */
  gboolean is_transient;               /* scratch that a step made, and overwrites in each run */
  const XpuPacking *packed;            /* of a scratch frame that the NPU uses, or NULL */
  XpuBuffer *spare;                    /* what the next run takes, so that it need not wait for this one */
} XpuOperand;

typedef enum {
  XPU_RECIPE_KERNEL,
  XPU_RECIPE_MODEL,
  XPU_RECIPE_COPY,
  XPU_RECIPE_FILL,
  XPU_RECIPE_PROGRAM
} XpuRecipeStepKind;

typedef struct {
  XpuRecipeStepKind kind;
  GPtrArray *operands;

  XpuKernelCall call; /* but for its actuals */
  GArray *parameters;
  gboolean is_private; /* its parameters stay as they were given */
  XpuOperand *shrunk;  /* the scratch frame for the call's, once it has needed one */

  XpuWorkspace *workspace;
  gboolean has_feed;
  XpuFeed feed;

  guint32 word;
  XpuProgram *program;
} XpuRecipeStep;

struct XpuRecipe {
  XpuDevice *device;
  GPtrArray *operands, *steps;
  GPtrArray *workspaces; /* one for each model */
  XpuUserKernel *convert;
  XpuVariants *preprocessors, *repackers, *shrinkers;
  gboolean has_programs, antialiases;
};

static inline XpuOperand *xpu_recipe_step_operand(const XpuRecipeStep *step, guint index)
{
  return step->operands->pdata[index];
}

/* What the step does to its operand of that index. */
XpuUse xpu_recipe_step_use(const XpuRecipeStep *step, guint index);
XpuKernelCall xpu_recipe_step_call(const XpuRecipeStep *step);
gboolean xpu_recipe_step_check(const XpuRecipeStep *step, GError **error);
void xpu_recipe_step_free(XpuRecipeStep *step);
/* NULL for an unknown name. */
XpuOperand *xpu_recipe_find(const XpuRecipe *recipe, const char *name);
XpuOperand *xpu_recipe_declare(XpuRecipe *recipe, const char *name, gboolean is_frame, gboolean is_scratch);
/* Gives a scratch frame the upright size of the one that it is sized like, if any. */
void xpu_operand_follow_size(XpuOperand *operand);

/* npu-step.c */
gboolean xpu_recipe_step_check_program(const XpuRecipeStep *step, GError **error);
void xpu_recipe_step_write_program(const XpuRecipeStep *step, XpuGraph *graph);
/* npu-recipe.c: swaps each operand that lives across a program with its spare. */
gboolean xpu_recipe_alternate(XpuRecipe *recipe, GError **error);
