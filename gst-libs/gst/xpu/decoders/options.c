#include "decoders/options.h"

#include "base/error.h"

typedef struct Option Option;
struct Option {
  const char *name;
  gboolean (*suggest)(const Option *option, gpointer field, const char *text, GError **error);
  gsize offset;
  const char *const *choices; /* in the order of an enum */
};

static const char *const RESIZES[] = {"auto", "stretch", "letterbox", "letterbox-top-left", "crop", NULL};
static const char *const ANTIALIASES[] = {"auto", "true", "false", NULL};
static const char *const ORDERS[] = {"auto", "rgb", "bgr", NULL};

#define FIELD(name) offsetof(XpuInferenceOptions, name)

static const gsize STRINGS[] = {FIELD(model_file),   FIELD(labels_file), FIELD(keep_labels),
                                FIELD(input_size),   FIELD(mean),        FIELD(std),
                                FIELD(output_mean),  FIELD(output_std),  FIELD(cascade.object_class),
                                FIELD(decoder_file), FIELD(tiles)};

XpuInferenceOptions xpu_inference_options_copy(const XpuInferenceOptions *options)
{
  XpuInferenceOptions copy = *options;
  for (guint i = 0; i < G_N_ELEMENTS(STRINGS); i++)
    G_STRUCT_MEMBER(char *, &copy, STRINGS[i]) = g_strdup(G_STRUCT_MEMBER(char *, options, STRINGS[i]));
  return copy;
}

void xpu_inference_options_clear(XpuInferenceOptions *options)
{
  for (guint i = 0; i < G_N_ELEMENTS(STRINGS); i++)
    g_free(G_STRUCT_MEMBER(char *, options, STRINGS[i]));
  xpu_modelinfo_clear(&options->modelinfo);
}

static gboolean suggest_text(const Option *option, gpointer field, const char *text, GError **error)
{
  char **value = field;
  if (!*value || !**value) {
    g_free(*value);
    *value = g_strdup(text);
  }
  return TRUE;
}

static gboolean suggest_numbers(const Option *option, gpointer field, const char *text, GError **error)
{
  if (!xpu_preprocess_parse(option->name, text, FALSE, 3, (float[3]){0}, NULL))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "is \"%s\", but must be one number, or three between commas, with a point for decimals",
                    text);
  return suggest_text(option, field, text, error);
}

static gboolean suggest_size(const Option *option, gpointer field, const char *text, GError **error)
{
  if (!xpu_size_parse(text, &(gint64){0}, &(gint64){0}))
    return xpu_fail(error, XPU_ERROR_INVALID, "is \"%s\", but must be WIDTHxHEIGHT, as in 640x480", text);
  return suggest_text(option, field, text, error);
}

static gboolean suggest_choice(const Option *option, gpointer field, const char *text, GError **error)
{
  int *value = field;
  for (int i = 0; option->choices[i]; i++)
    if (!g_ascii_strcasecmp(option->choices[i], text)) {
      *value = *value ? *value : i;
      return TRUE;
    }
  g_autofree char *choices = g_strjoinv(", ", (char **)option->choices);
  return xpu_fail(error, XPU_ERROR_INVALID, "is \"%s\", but must be one of %s", text, choices);
}

static gboolean suggest_decoder(const Option *option, gpointer field, const char *text, GError **error)
{
  const XpuDecoder **value = field;
  g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
  g_strv_builder_add(builder, "auto");
  for (const XpuDecoder *const *decoder = XPU_DECODERS; *decoder; decoder++)
    g_strv_builder_add(builder, (*decoder)->name);
  g_auto(GStrv) names = g_strv_builder_end(builder);
  int choice = 0;
  if (!suggest_choice(&(Option){.choices = (const char *const *)names}, &choice, text, error))
    return FALSE;
  *value = *value || !choice ? *value : XPU_DECODERS[choice - 1];
  return TRUE;
}

static gboolean suggest_level(const Option *option, gpointer field, const char *text, GError **error)
{
  int *value = field;
  guint64 level;
  if (!g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT8, &level, NULL))
    return xpu_fail(error, XPU_ERROR_INVALID, "is \"%s\", but must be from 0 to 255", text);
  *value = *value >= 0 ? *value : (int)level;
  return TRUE;
}

static gboolean suggest_keypoints(const Option *option, gpointer field, const char *text, GError **error)
{
  gint64 *value = field, shape[2];
  g_auto(GStrv) parts = g_strsplit(text, ",", -1);
  if (g_strv_length(parts) != 2 ||
      !g_ascii_string_to_signed(g_strstrip(parts[0]), 10, 1, G_MAXINT16, &shape[0], NULL) ||
      !g_ascii_string_to_signed(g_strstrip(parts[1]), 10, 2, 3, &shape[1], NULL))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "is \"%s\", but must be how many there are and the 2 or 3 numbers in each, as in 17,3",
                    text);
  if (!value[0])
    memcpy(value, shape, sizeof shape);
  return TRUE;
}

static const Option OPTIONS[] = {
    {"decoder", suggest_decoder, FIELD(decoder)},
    {"decoder-file", suggest_text, FIELD(decoder_file)},
    {"labels-file", suggest_text, FIELD(labels_file)},
    {"input-size", suggest_size, FIELD(input_size)},
    {"resize-mode", suggest_choice, FIELD(resize), RESIZES},
    {"antialias", suggest_choice, FIELD(antialias), ANTIALIASES},
    {"pad-value", suggest_level, FIELD(pad_value)},
    {"channel-order", suggest_choice, FIELD(order), ORDERS},
    {"mean", suggest_numbers, FIELD(mean)},
    {"std", suggest_numbers, FIELD(std)},
    {"output-mean", suggest_numbers, FIELD(output_mean)},
    {"output-std", suggest_numbers, FIELD(output_std)},
    {"box-format", suggest_choice, FIELD(hints.box_format),
     (const char *const[]){"auto", "xyxy", "yxyx", "cxcywh", NULL}},
    {"box-units", suggest_choice, FIELD(hints.box_units),
     (const char *const[]){"auto", "pixels", "fractions", NULL}},
    {"activation", suggest_choice, FIELD(hints.activation),
     (const char *const[]){"auto", "none", "sigmoid", "softmax", NULL}},
    {"keypoints", suggest_keypoints, FIELD(hints.keypoints)},
    {"rows", suggest_choice, FIELD(hints.rows), XPU_ROW_ORDER_NAMES},
};

gboolean xpu_inference_options_suggest(XpuInferenceOptions *options, const char *name, const char *text,
                                       GError **error)
{
  g_autoptr(GString) names = g_string_new(NULL);
  for (const Option *option = OPTIONS; option < OPTIONS + G_N_ELEMENTS(OPTIONS); option++) {
    if (g_str_equal(option->name, name))
      return option->suggest(option, G_STRUCT_MEMBER_P(options, option->offset), text, error);
    g_string_append_printf(names, "%s%s", names->len ? ", " : "", option->name);
  }
  return xpu_fail(error, XPU_ERROR_INVALID, "is none of the settings, which are %s", names->str);
}

const char *xpu_inference_option_name(guint index)
{
  return index < G_N_ELEMENTS(OPTIONS) ? OPTIONS[index].name : NULL;
}

const char *xpu_resize_name(XpuResize resize)
{
  return RESIZES[resize];
}

const char *xpu_antialias_name(gboolean antialiases)
{
  return ANTIALIASES[antialiases ? XPU_ANTIALIAS_TRUE : XPU_ANTIALIAS_FALSE];
}

const char *xpu_channel_order_name(XpuChannelOrder order)
{
  return ORDERS[order];
}
