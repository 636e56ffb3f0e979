#include "gstxpuproperties.h"

static GQuark field_quark(void)
{
  return g_quark_from_static_string("gst-xpu-field");
}

static gpointer field_of(gpointer object, GParamSpec *spec)
{
  return G_STRUCT_MEMBER_P(object, GPOINTER_TO_INT(g_param_spec_get_qdata(spec, field_quark())));
}

static void store(gpointer field, const GValue *value)
{
  switch (G_TYPE_FUNDAMENTAL(G_VALUE_TYPE(value))) {
  case G_TYPE_BOOLEAN: *(gboolean *)field = g_value_get_boolean(value); break;
  case G_TYPE_INT: *(int *)field = g_value_get_int(value); break;
  case G_TYPE_UINT: *(guint *)field = g_value_get_uint(value); break;
  case G_TYPE_UINT64: *(guint64 *)field = g_value_get_uint64(value); break;
  case G_TYPE_ENUM: *(int *)field = g_value_get_enum(value); break;
  case G_TYPE_FLOAT: *(float *)field = g_value_get_float(value); break;
  case G_TYPE_DOUBLE: *(double *)field = g_value_get_double(value); break;
  case G_TYPE_STRING:
    g_free(*(char **)field);
    *(char **)field = g_value_dup_string(value);
    break;
  case G_TYPE_BOXED:
    gst_clear_structure((GstStructure **)field);
    *(GstStructure **)field = g_value_dup_boxed(value);
    break;
  default: g_assert_not_reached();
  }
}

static void load(gconstpointer field, GValue *value)
{
  switch (G_TYPE_FUNDAMENTAL(G_VALUE_TYPE(value))) {
  case G_TYPE_BOOLEAN: g_value_set_boolean(value, *(const gboolean *)field); break;
  case G_TYPE_INT: g_value_set_int(value, *(const int *)field); break;
  case G_TYPE_UINT: g_value_set_uint(value, *(const guint *)field); break;
  case G_TYPE_UINT64: g_value_set_uint64(value, *(const guint64 *)field); break;
  case G_TYPE_ENUM: g_value_set_enum(value, *(const int *)field); break;
  case G_TYPE_FLOAT: g_value_set_float(value, *(const float *)field); break;
  case G_TYPE_DOUBLE: g_value_set_double(value, *(const double *)field); break;
  case G_TYPE_STRING: g_value_set_string(value, *(char *const *)field); break;
  case G_TYPE_BOXED: g_value_set_boxed(value, *(GstStructure *const *)field); break;
  default: g_assert_not_reached();
  }
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GST_XPU_OBJECT_LOCKED(object);
  store(field_of(object, spec), value);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GST_XPU_OBJECT_LOCKED(object);
  load(field_of(object, spec), value);
}

void gst_xpu_properties_install(gpointer klass, gssize base, const GstXpuProperty *properties)
{
  guint id;
  g_free(g_object_class_list_properties(klass, &id));
  G_OBJECT_CLASS(klass)->set_property = set_property;
  G_OBJECT_CLASS(klass)->get_property = get_property;
  for (; properties->spec; properties++) {
    g_param_spec_set_qdata(properties->spec, field_quark(), GINT_TO_POINTER(base + properties->offset));
    g_object_class_install_property(klass, ++id, properties->spec);
  }
}

void gst_xpu_properties_clear(GObject *object)
{
  guint count;
  g_autofree GParamSpec **specs = g_object_class_list_properties(G_OBJECT_GET_CLASS(object), &count);
  for (guint i = 0; i < count; i++) {
    g_auto(GValue) nothing = G_VALUE_INIT;
    if (g_param_spec_get_qdata(specs[i], field_quark()))
      store(field_of(object, specs[i]), g_value_init(&nothing, specs[i]->value_type));
  }
}

void gst_xpu_property_revert(gpointer self, const char *name, const GValue *rejected, const GValue *earlier)
{
  GParamSpec *spec = g_object_class_find_property(G_OBJECT_GET_CLASS(self), name);
  g_auto(GValue) stored = G_VALUE_INIT;
  GST_OBJECT_LOCK(self);
  load(field_of(self, spec), g_value_init(&stored, spec->value_type));
  gboolean reverts = gst_value_compare(&stored, rejected) == GST_VALUE_EQUAL;
  if (reverts)
    store(field_of(self, spec), earlier);
  GST_OBJECT_UNLOCK(self);
  if (reverts)
    g_object_notify_by_pspec(self, spec);
}
