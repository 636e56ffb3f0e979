#include "recipes/shader.h"

#include "base/glsl.h"
#include "frames/upright.h"
#include "recipes/recipes-glsl.h"

/* The name of the frame that a chain starts from, when that has been filtered. */
static const char SHRUNK[] = "xpu_shrunk";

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
      xpu_assembly_read_upright(assembly, name.text, call->actuals[i].frame);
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
  XpuSize before = xpu_frame_upright_size(from), after = xpu_frame_upright_size(to);
  gboolean keeps_chroma =
      a->w_sub[1] == b->w_sub[1] && a->h_sub[1] == b->h_sub[1] && from->orientation == to->orientation;
  return before.width == after.width && before.height == after.height && (!a->w_sub[1] || keeps_chroma);
}

static void print_first_colour(XpuAssembly *assembly, const XpuChain *chain, const XpuFrame *target)
{
  /* Users' kernels get colours within the gamut. */
  static const char *const READERS[2][2] = {{"$_sample", "$_read"}, {"@interpolate", "@fetch"}};
  const XpuUserKernel *kernel = chain->calls->kernel;
  if (kernel->input < 0) {
    xpu_assembly_print(assembly, "vec4(0.0, 0.0, 0.0, 1.0)");
    return;
  }
  if (chain->calls->shrunk) {
    xpu_assembly_expand(assembly, "@fetch(xpu_at)", SHRUNK);
    return;
  }
  Name name = rename_in(chain, 0, xpu_user_kernel_argument(kernel, kernel->input)->name);
  gboolean fetches = needs_no_interpolation(chain->calls->actuals[kernel->input].frame, target);
  xpu_assembly_key(assembly, fetches);
  xpu_assembly_expand(assembly, READERS[kernel->is_ours][fetches], name.text);
  xpu_assembly_expand(assembly,
                      fetches ? "(xpu_at)" : "((vec2(xpu_at) + 0.5) * (vec2($_size()) / vec2(xpu_size)))",
                      name.text);
}

/* Kernels work on the upright picture, however the frame that they fill is stored. */
static void declare_target(XpuAssembly *assembly, const XpuChain *chain, const XpuFrame *target)
{
  XpuSize size = xpu_frame_upright_size(target);
  xpu_assembly_words(assembly, "ivec2", "xpu_size", "int", (guint32[]){size.width, size.height}, 2);
  xpu_assembly_key(assembly, target->orientation);
  if (target->orientation != XPU_UPRIGHT)
    xpu_assembly_orientation(assembly);
  xpu_assembly_key(assembly, chain->calls->shrunk != NULL);
  if (chain->calls->shrunk)
    xpu_assembly_read_upright(assembly, SHRUNK, chain->calls->shrunk);
}

void xpu_shader_assemble(XpuAssembly *assembly, gconstpointer data)
{
  const XpuChain *chain = data;
  const XpuKernelCall *last = &chain->calls[chain->count - 1];
  const XpuFrame *target = last->kernel->is_per_pixel ? last->actuals[last->kernel->output].frame : NULL;
  if (target)
    declare_target(assembly, chain, target);
  for (guint i = 0; i < chain->count; i++)
    declare_stage(assembly, chain, i);
  if (!target)
    return;
  xpu_assembly_print(assembly, "vec4 xpu_produce(ivec2 xpu_at) { ");
  if (target->orientation != XPU_UPRIGHT)
    xpu_assembly_print(assembly, "xpu_at = xpu_upright_pixel(xpu_at, xpu_size.%s, %uu); ",
                       target->orientation & XPU_SIDEWAYS ? "yx" : "xy", target->orientation);
  xpu_assembly_print(assembly, "vec4 xpu_colour = ");
  print_first_colour(assembly, chain, target);
  for (guint i = 0; i < chain->count; i++)
    xpu_assembly_print(assembly, "; xpu_colour = %s(xpu_colour, xpu_at)", rename_in(chain, i, "pixel").text);
  xpu_assembly_print(assembly, "; return xpu_colour; }\n");
  xpu_assembly_store_frame(assembly, target);
}
