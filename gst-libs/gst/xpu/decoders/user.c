#include "decoders/user.h"

#include "base/error.h"
#include "base/file.h"
#include "base/glsl.h"
#include "decoders/decoders-glsl.h"
#include "decoders/head-file.h"

static void add_constant(GHashTable *constants, GString *defines, char *name, gint64 value)
{
  xpu_glsl_define(defines, name, value);
  g_hash_table_insert(constants, name, g_memdup2(&value, sizeof value));
}

/* The pragmas and the GLSL have the same names for the same numbers. */
static GHashTable *list_constants(const XpuModelView *model, XpuHead *head)
{
  GHashTable *constants = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  add_constant(constants, head->defines, g_strdup("WIDTH"), model->width);
  add_constant(constants, head->defines, g_strdup("HEIGHT"), model->height);
  for (guint i = 0; i < model->n_outputs; i++)
    for (int axis = 0; axis < model->outputs[i].shape.rank; axis++)
      add_constant(constants, head->defines, g_strdup_printf("DIM_%u_%d", i, axis),
                   model->outputs[i].shape.dims[axis]);
  return constants;
}

/* Binds only the outputs that the file names, since a kernel has few bindings. */
static gboolean add_sources(const XpuModelView *model, const XpuHeadFile *file, XpuHead *head, GString *glsl,
                            GError **error)
{
  enum { MOST_OUTPUTS = XPU_MAX_BINDINGS - 2 }; /* beside the list of candidates and keep-labels' flags */
  G_STATIC_ASSERT((int)MOST_OUTPUTS <= (int)XPU_MAX_SOURCES);
  head->n_sources = 0;
  for (guint i = 0; i < model->n_outputs; i++) {
    g_autofree char *reader = g_strdup_printf("output_%u", i);
    int line = xpu_head_file_find(file, reader);
    if (!line)
      continue;
    if (head->n_sources == MOST_OUTPUTS)
      return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                      "%s:%d: a decoder reads at most %d outputs. Export the model with its outputs joined.",
                      head->file, line, MOST_OUTPUTS);
    g_string_append_printf(glsl,
                           "float %s(uint at) { return at < %" G_GINT64_FORMAT
                           "u ? read_%u(at) : xpu_beyond_output(); }\n",
                           reader, xpu_shape_count(&model->outputs[i].shape), head->n_sources);
    head->sources[head->n_sources++] = i;
  }
  return head->n_sources ||
         xpu_fail(error, XPU_ERROR_INVALID,
                  "%s: it reads none of the model's outputs, which are output_0() to output_%u()", head->file,
                  model->n_outputs - 1);
}

gboolean xpu_user_head_load(const XpuModelView *model, XpuHead *head, GError **error)
{
  g_autofree char *name = g_filename_display_name(model->decoder_file);
  g_autofree char *text = xpu_file_read_text(model->decoder_file, error);
  g_autoptr(GHashTable) constants = list_constants(model, head);
  g_autoptr(GString) glsl = g_string_new(USER_GLSL);
  g_auto(XpuHeadFile) file = {0};
  head->file = g_intern_string(name);
  if (!text) {
    g_prefix_error(error, "%s: ", name);
    return FALSE;
  }
  if (!xpu_head_file_parse(&file, name, text, constants, error) ||
      !add_sources(model, &file, head, glsl, error))
    return FALSE;
  /* Code that was written elsewhere brings its own. */
  if (g_regex_match_simple("\\bfloat\\s+sigmoid\\s*\\(", file.code, 0, 0))
    g_string_append(glsl, "#define sigmoid xpu_own_sigmoid\n");
  /* It comes last, so that its macros change nothing of ours. */
  g_string_append_printf(glsl, "#line 1\n%s\n", file.code);
  head->glsl = g_intern_string(glsl->str);
  head->n_candidates = file.values[XPU_PRAGMA_CANDIDATES];
  head->n_classes = file.values[XPU_PRAGMA_CLASSES];
  head->n_keypoints = file.values[XPU_PRAGMA_KEYPOINTS];
  head->is_oriented = file.values[XPU_PRAGMA_ORIENTED] != 0;
  head->suppresses = file.values[XPU_PRAGMA_SUPPRESS] != 0;
  return TRUE;
}

static gboolean recognise_nothing(const XpuModelView *model, XpuHead *head)
{
  return FALSE;
}

const XpuDecoder XPU_DECODER_FILE = {
    .name = "file",
    .description = "The GLSL in decoder-file",
    .expects = "a decoder-file",
    .preprocessing = {XPU_RESIZE_STRETCH, XPU_ORDER_RGB, 0, {0, 0, 0}, {255, 255, 255}},
    .results = &XPU_RESULTS_OBJECTS,
    .recognise = recognise_nothing,
};
