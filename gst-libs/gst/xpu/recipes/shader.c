#include "recipes/shader.h"

#include "base/glsl.h"
#include "recipes/recipes-glsl.h"

typedef struct {
  char text[80];
} Name;

/* A kernel that is alone keeps the user's names, which errors then show. */
static Name rename_in(const XpuChain *chain, guint stage, const char *name)
{
  Name result;
  if (chain->count > 1)
    g_snprintf(result.text, sizeof result.text, "k%u_%s", stage, name);
  else
    g_strlcpy(result.text, name, sizeof result.text);
  return result;
}

static void declare_buffer(XpuAssembly *assembly, const char *name, const XpuArgument *argument, XpuView view,
                           gboolean is_unchecked)
{
  const XpuGlslType *element = argument->element;
  gint64 element_bytes = 4 * (gint64)element->count;
  g_autofree char *data = g_strdup_printf("xpu_%s_data", name), *span = g_strdup_printf("xpu_%s_span", name);
  guint32 first = xpu_assembly_view(assembly, element->name, element_bytes, data, view, argument->use);
  xpu_assembly_words(assembly, "uvec2", span, "", (guint32[]){first, view.size / element_bytes}, 2);
  if (!assembly->source)
    return;
  gboolean has_atomics =
      argument->use == (XPU_READS | XPU_WRITES) && element->count == 1 && element->number != XPU_NUMBER_FLOAT;
  xpu_glsl_define_all(assembly->source, (XpuGlslDefine[]){{"XPU_IS_UNCHECKED", is_unchecked},
                                                          {"XPU_READS", argument->use & XPU_READS},
                                                          {"XPU_WRITES", argument->use & XPU_WRITES},
                                                          {"XPU_HAS_ATOMICS", has_atomics},
                                                          {0}});
  xpu_assembly_print(assembly, "#define XPU_ELEMENT %s\n", element->name);
  xpu_assembly_expand(assembly, BUFFER_GLSL, name);
}

static void declare_stage(XpuAssembly *assembly, const XpuChain *chain, guint stage)
{
  static const char *const READERS[] = {[XPU_NUMBER_FLOAT] = "uintBitsToFloat",
                                        [XPU_NUMBER_INT] = "int",
                                        [XPU_NUMBER_UINT] = "",
                                        [XPU_NUMBER_BOOL] = "bool"};
  const XpuKernelCall *call = &chain->calls[stage];
  const XpuUserKernel *kernel = call->kernel;
  xpu_assembly_key(assembly, kernel->serial << 1 | call->is_unchecked);
  for (int i = 0; i < (int)kernel->arguments->len; i++) {
    const XpuArgument *argument = xpu_user_kernel_argument(kernel, i);
    Name name = rename_in(chain, stage, argument->name);
    if (argument->element)
      declare_buffer(assembly, name.text, argument, call->actuals[i].view, call->is_unchecked);
    else if (kernel->is_per_pixel && (i == kernel->output || (i == kernel->input && stage > 0)))
      xpu_assembly_expand(assembly, "ivec2 $_size() { return xpu_size; }\n", name.text);
    else if (argument->use == XPU_READS)
      xpu_assembly_read_frame(assembly, name.text, call->actuals[i].frame);
    else
      xpu_assembly_write_frame(assembly, name.text, call->actuals[i].frame);
  }
  for (guint i = 0; i < call->parameters->len; i++) {
    const XpuParameter *parameter = &g_array_index(call->parameters, XpuParameter, i);
    xpu_assembly_print(assembly, "#line %d\n", parameter->line);
    xpu_assembly_words(assembly, parameter->type->name, rename_in(chain, stage, parameter->name).text,
                       READERS[parameter->type->number], parameter->words, parameter->type->count);
  }
  xpu_assembly_print(assembly, "#line 1\n");
  if (assembly->source)
    xpu_source_append(&kernel->source, rename_in(chain, stage, "").text, assembly->source);
}

/* Whether the pixel that a chain starts from can be taken as it is. Chroma that ends up as it was is. */
static gboolean needs_no_interpolation(const XpuFrame *from, const XpuFrame *to)
{
  const GstVideoFormatInfo *a = xpu_frame_pixels(&from->format), *b = xpu_frame_pixels(&to->format);
  return from->visible.w == to->visible.w && from->visible.h == to->visible.h &&
         (!a->w_sub[1] || (a->w_sub[1] == b->w_sub[1] && a->h_sub[1] == b->h_sub[1]));
}

static void print_first_colour(XpuAssembly *assembly, const XpuChain *chain, const XpuFrame *target)
{
  const XpuUserKernel *kernel = chain->calls->kernel;
  if (kernel->input < 0) {
    xpu_assembly_print(assembly, "vec4(0.0, 0.0, 0.0, 1.0)");
    return;
  }
  Name name = rename_in(chain, 0, xpu_user_kernel_argument(kernel, kernel->input)->name);
  gboolean fetches = needs_no_interpolation(chain->calls->actuals[kernel->input].frame, target);
  xpu_assembly_key(assembly, fetches);
  xpu_assembly_expand(assembly, kernel->is_ours ? "(" : "@limit(", name.text);
  xpu_assembly_expand(assembly,
                      fetches ? "@fetch(xpu_at))"
                              : "@interpolate((vec2(xpu_at) + 0.5) * (vec2($_size()) / vec2(xpu_size))))",
                      name.text);
}

void xpu_shader_assemble(XpuAssembly *assembly, gconstpointer data)
{
  const XpuChain *chain = data;
  const XpuKernelCall *last = &chain->calls[chain->count - 1];
  const XpuFrame *target = last->kernel->is_per_pixel ? last->actuals[last->kernel->output].frame : NULL;
  if (target)
    xpu_assembly_words(assembly, "ivec2", "xpu_size", "int",
                       (guint32[]){target->visible.w, target->visible.h}, 2);
  for (guint i = 0; i < chain->count; i++)
    declare_stage(assembly, chain, i);
  if (!target)
    return;
  xpu_assembly_print(assembly, "vec4 xpu_produce(ivec2 xpu_at) { vec4 xpu_colour = ");
  print_first_colour(assembly, chain, target);
  for (guint i = 0; i < chain->count; i++)
    xpu_assembly_print(assembly, "; xpu_colour = %s(xpu_colour, xpu_at)", rename_in(chain, i, "pixel").text);
  xpu_assembly_print(assembly, "; return xpu_colour; }\n");
  xpu_assembly_store_frame(assembly, target);
}
