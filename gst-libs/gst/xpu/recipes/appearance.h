/* How a recipe's kernels see its frames: in which light, and which field. */
#pragma once

#include "recipes/recipe.h"

/* Whether HDR frames can come out as HDR. A model is given SDR, so a picture that comes of it is SDR too. */
gboolean xpu_recipe_keeps_hdr(const XpuRecipe *recipe);
/* Gives all frames one working light. Scratch frames are stored in it, since they may hold what is no colour.
 */
void xpu_recipe_choose_light(XpuRecipe *recipe);
/* A recipe that fills an interleaved frame is written once for each field, so that no kernel or model meets
 * both. This prepares the frames for the writing of that @index, and returns FALSE after the last. */
gboolean xpu_recipe_choose_field(XpuRecipe *recipe, guint index);
