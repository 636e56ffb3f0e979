#include "filters/statements.h"

#include "base/error.h"
#include "base/file.h"
#include "decoders/modelinfo-options.h"
#include "filters/picture.h"
#include "frames/upright.h"
#include "model/cache.h"

#include <math.h>

static const char *const *words_of(const XpuStatement *statement)
{
  return (const char *const *)statement->words->pdata;
}

/* As in "640x480". Those of @count that are not given stay as they are. */
static gboolean parse_sizes(const char *text, guint least, guint count, guint32 *sizes)
{
  g_auto(GStrv) parts = g_strsplit_set(text, "xX", -1);
  guint64 value;
  for (guint i = 0; parts[i]; i++) {
    if (i == count || !g_ascii_string_to_unsigned(parts[i], 10, 1, G_MAXINT32, &value, NULL))
      return FALSE;
    sizes[i] = value;
  }
  return g_strv_length(parts) >= least;
}

static gboolean add_frame(const XpuStatement *statement, XpuFilterBuilder *builder, GError **error)
{
  const char *text = words_of(statement)[1];
  XpuSize input = xpu_frame_upright_size(xpu_recipe_frame(builder->recipe, "input"));
  guint32 size[2] = {0};
  char *end;
  double scale = g_ascii_strtod(text, &end);
  if (!strpbrk(text, "xX") && !*end && scale > 0 && scale < G_MAXINT16) {
    size[0] = (guint32)MAX(round(input.width * scale), 1);
    size[1] = (guint32)MAX(round(input.height * scale), 1);
  } else if (!parse_sizes(text, 2, 2, size)) {
    return xpu_fail(error, XPU_ERROR_INVALID, "\"%s\" is neither WIDTHxHEIGHT nor a scale such as 0.5", text);
  }
  return xpu_recipe_add_scratch_frame(builder->recipe, words_of(statement)[0], (int)size[0], (int)size[1],
                                      error);
}

static gboolean parse_number(const char *text, guint64 least, guint64 *number, GError **error)
{
  gboolean is_hex = g_str_has_prefix(text, "0x");
  return g_ascii_string_to_unsigned(text + (is_hex ? 2 : 0), is_hex ? 16 : 10, least, G_MAXUINT32, number,
                                    NULL) ||
         xpu_fail(error, XPU_ERROR_INVALID, "\"%s\" is not a whole number from %u to %u", text, (guint)least,
                  G_MAXUINT32);
}

static gboolean add_buffer(const XpuStatement *statement, XpuFilterBuilder *builder, GError **error)
{
  const char *name = words_of(statement)[0];
  guint64 size = 0;
  if (!parse_number(words_of(statement)[1], 4, &size, error))
    return FALSE;
  if (size % 4)
    return xpu_fail(error, XPU_ERROR_INVALID, "a buffer's size is a multiple of 4 bytes");
  return xpu_filter_builder_add_state(builder, name, (gint64)size, error);
}

static gboolean add_fill(const XpuStatement *statement, XpuFilterBuilder *builder, GError **error)
{
  guint64 word = 0;
  return parse_number(words_of(statement)[1], 0, &word, error) &&
         xpu_recipe_add_fill(builder->recipe, words_of(statement)[0], word, error);
}

static gboolean add_copy(const XpuStatement *statement, XpuFilterBuilder *builder, GError **error)
{
  const char *from = words_of(statement)[0], *to = words_of(statement)[1];
  return (xpu_recipe_frame(builder->recipe, from) ? xpu_recipe_add_conversion
                                                  : xpu_recipe_add_copy)(builder->recipe, to, from, error);
}

static gpointer load_kernel(const XpuStatement *statement, XpuDevice *device, GError **error)
{
  g_autofree char *text = xpu_file_read_text(statement->path, error);
  if (!text)
    g_prefix_error(error, "%s: ", statement->path);
  return text ? xpu_user_kernel_new(device, statement->path, text, error) : NULL;
}

/* Returns the option's value, or NULL. */
static char *take(GstStructure *options, const char *name)
{
  char *value = g_strdup(gst_structure_get_string(options, name));
  gst_structure_remove_field(options, name);
  return value;
}

/* Sets *@choice to the option's place among the @names, which end with NULL, if it is given. */
static gboolean take_choice(GstStructure *options, const char *name, const char *const *names, int *choice,
                            GError **error)
{
  g_autofree char *value = take(options, name), *all = g_strjoinv(", ", (char **)names);
  for (int i = 0; value && names[i]; i++)
    if (g_str_equal(value, names[i])) {
      *choice = i;
      return TRUE;
    }
  return !value || xpu_fail(error, XPU_ERROR_INVALID, "%s is one of %s, not \"%s\"", name, all, value);
}

static gboolean add_kernel(const XpuStatement *statement, XpuFilterBuilder *builder, GError **error)
{
  g_autoptr(GstStructure) parameters = gst_structure_copy(statement->options);
  g_autofree char *grid = take(parameters, "work-groups");
  XpuKernelCallOptions options = {parameters, .grid = {grid != NULL, grid != NULL, grid != NULL}};
  if (grid && !parse_sizes(grid, 1, 3, options.grid))
    return xpu_fail(error, XPU_ERROR_INVALID, "work-groups is up to three numbers, as in 16x9, not \"%s\"",
                    grid);
  return take_choice(parameters, "range-checks", (const char *[]){"on", "off", NULL}, &options.is_unchecked,
                     error) &&
         xpu_recipe_add_kernel(builder->recipe, statement->loaded, words_of(statement), &options, error);
}

static gboolean read_model_options(const XpuStatement *statement, XpuInferenceOptions *model,
                                   gboolean *gives_tensors, GError **error)
{
  static const char *const PROPERTIES[] = {"input-size", "resize-mode",   "antialias",
                                           "pad-value",  "channel-order", "mean",
                                           "std",        "output-mean",   "output-std"};
  g_autoptr(GstStructure) given = gst_structure_copy(statement->options);
  g_autofree char *precision = take(given, "precision");
  *model = (XpuInferenceOptions){.model_file = g_strdup(statement->path), .pad_value = -1};
  for (guint i = 0; i < G_N_ELEMENTS(PROPERTIES); i++) {
    g_autofree char *value = take(given, PROPERTIES[i]);
    if (value && !xpu_inference_options_suggest(model, PROPERTIES[i], value, error)) {
      g_prefix_error(error, "%s ", PROPERTIES[i]);
      return FALSE;
    }
  }
  return (!precision || xpu_precision_parse(precision, &model->precision, error)) &&
         take_choice(given, "gives", (const char *[]){"frame", "tensors", NULL}, gives_tensors, error) &&
         (!gst_structure_n_fields(given) || xpu_fail(error, XPU_ERROR_INVALID, "a model has no option \"%s\"",
                                                     gst_structure_nth_field_name(given, 0))) &&
         xpu_modelinfo_merge(model, error);
}

static gboolean add_model(const XpuStatement *statement, XpuFilterBuilder *builder, GError **error)
{
  g_auto(XpuInferenceOptions) options = {0};
  const char *const *names = words_of(statement);
  gboolean gives_tensors = FALSE;
  XpuInferenceSetup setup;
  if (!read_model_options(statement, &options, &gives_tensors, error))
    return FALSE;
  options.provider = builder->provider;
  if (gives_tensors)
    return xpu_picture_add_tensors(builder, &options, names, error);
  if (names[2])
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "a model turns one frame into another, unless it has gives=tensors");
  /* A frame that was declared has a size of its own. */
  const char *result =
      xpu_recipe_frame(builder->recipe, names[1]) ? xpu_filter_builder_new_name(builder, "result") : names[1];
  return xpu_picture_add_filter(builder, &options, names[0], result, &setup, error) &&
         (result == names[1] || xpu_recipe_add_conversion(builder->recipe, names[1], result, error));
}

static gpointer load_program(const XpuStatement *statement, XpuDevice *device, GError **error)
{
  g_autoptr(GstStructure) given = gst_structure_copy(statement->options);
  g_autofree char *buffers = take(given, "buffers");
  if (!buffers) {
    xpu_fail(error, XPU_ERROR_INVALID, "the form is: %s %s", statement->kind->keyword, statement->kind->form);
    return NULL;
  }
  return xpu_program_new(device, statement->path, given, buffers, statement->folder, error);
}

static gboolean add_program(const XpuStatement *statement, XpuFilterBuilder *builder, GError **error)
{
  return xpu_recipe_add_program(builder->recipe, statement->loaded, words_of(statement), error);
}

const XpuStatementKind XPU_STATEMENT_KINDS[] = {
    {"kernel", "FILE NAME... [PARAMETER=VALUE...]", TRUE, TRUE, 1, XPU_MAX_BINDINGS, add_kernel, load_kernel,
     (GDestroyNotify)xpu_user_kernel_unref},
    {"model", "FILE FROM TO [OPTION=VALUE...]", TRUE, TRUE, 2, G_MAXUINT, add_model},
    {"npu", "FILE NAME... buffers=ROLE:SIZE,... [OPTION=VALUE...]", TRUE, TRUE, 1, G_MAXUINT, add_program,
     load_program, (GDestroyNotify)xpu_program_unref},
    {"frame", "NAME SIZE", FALSE, FALSE, 2, 2, add_frame},
    {"buffer", "NAME BYTES", FALSE, FALSE, 2, 2, add_buffer},
    {"copy", "FROM TO", FALSE, FALSE, 2, 2, add_copy},
    {"fill", "NAME WORD", FALSE, FALSE, 2, 2, add_fill},
    {0},
};
