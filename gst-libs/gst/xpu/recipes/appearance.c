#include "recipes/appearance.h"

#include "base/log.h"
#include "recipes/steps.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_FILTER)

/* Whether its format is another's choice: the caller's, or an NPU program's. */
static gboolean is_outer_frame(const XpuOperand *operand)
{
  return operand->is_frame && (!operand->is_scratch || operand->packed);
}

/* The first such frame that passes a @test, and that steps @use in that way. */
static XpuFrame *find_frame(const XpuRecipe *recipe, XpuUse use, gboolean (*test)(const XpuFrameFormat *))
{
  for (guint i = 0; i < recipe->operands->len; i++) {
    XpuOperand *operand = recipe->operands->pdata[i];
    if (is_outer_frame(operand) && test(&operand->frame.format) &&
        xpu_recipe_use(recipe, operand->name) & use)
      return &operand->frame;
  }
  return NULL;
}

static gboolean is_hdr(const XpuFrameFormat *format)
{
  return format->light.curve != XPU_CURVE_SDR;
}

static gboolean is_sdr(const XpuFrameFormat *format)
{
  return !is_hdr(format);
}

static gboolean is_interleaved(const XpuFrameFormat *format)
{
  return format->scan == XPU_SCAN_INTERLEAVED;
}

gboolean xpu_recipe_keeps_hdr(const XpuRecipe *recipe)
{
  for (guint i = 0; i < recipe->steps->len; i++) {
    const XpuRecipeStep *step = recipe->steps->pdata[i];
    if (step->kind == XPU_RECIPE_MODEL && step->has_feed && !step->feed.gives_matte)
      return FALSE;
  }
  return !recipe->has_programs;
}

static XpuLight find_working_light(const XpuRecipe *recipe)
{
  const XpuFrame *input = find_frame(recipe, XPU_READS, is_hdr);
  if (!input) { /* Then the primaries matter only on the way to HDR. */
    input = find_frame(recipe, XPU_WRITES, is_hdr) ? find_frame(recipe, XPU_READS, is_sdr) : NULL;
    return input ? input->format.light : (XpuLight){0};
  }
  const XpuFrame *sdr_output = find_frame(recipe, XPU_WRITES, is_sdr);
  gboolean keeps = !sdr_output && find_frame(recipe, XPU_WRITES, is_hdr) && xpu_recipe_keeps_hdr(recipe);
  GST_LOG("kernels see the HDR frame %s", keeps ? "as it is" : "tone-mapped");
  if (keeps)
    return input->format.light;
  return sdr_output ? sdr_output->format.light : (XpuLight){0};
}

void xpu_recipe_choose_light(XpuRecipe *recipe)
{
  XpuLight working = find_working_light(recipe);
  for (guint i = 0; i < recipe->operands->len; i++) {
    XpuOperand *operand = recipe->operands->pdata[i];
    operand->frame.format.working = working;
    if (!is_outer_frame(operand))
      operand->frame.format.light = working;
  }
}

gboolean xpu_recipe_choose_field(XpuRecipe *recipe, guint index)
{
  const XpuFrame *output = find_frame(recipe, XPU_WRITES, is_interleaved);
  if (!output || index > 1)
    return index == 0;
  guint field = output->fields.first ^ index;
  GST_LOG("is written for the %s field", field == XPU_FIELD_TOP ? "top" : "bottom");
  for (guint i = 0; i < recipe->operands->len; i++) {
    XpuFrame *frame = &((XpuOperand *)recipe->operands->pdata[i])->frame;
    if (!is_interleaved(&frame->format))
      continue;
    frame->fields.current = field;
    frame->fields.only_current = TRUE;
  }
  return TRUE;
}
