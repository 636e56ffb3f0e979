#include "survey.h"

#include "ir/evaluate.h"

static void value_free(gpointer data)
{
  g_ptr_array_unref(((Value *)data)->readers);
  g_free(data);
}

static void add_value(Survey *survey, GPtrArray *names, const char *name, gboolean is_fixed)
{
  if (!*name || survey_value(survey, name))
    return;
  Value value = {.name = name, .readers = g_ptr_array_new(), .is_fixed = is_fixed};
  g_hash_table_insert(survey->values, (char *)name, g_memdup2(&value, sizeof value));
  g_ptr_array_add(names, (char *)name);
}

Survey *survey_new(const Draft *draft, const Feed *feed, GError **error)
{
  g_autoptr(Survey) survey = g_new0(Survey, 1);
  g_autoptr(GPtrArray) names = g_ptr_array_new();
  survey->values = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, value_free);
  for (guint i = 0; i < draft->initializers->len; i++)
    add_value(survey, names, ((Xpu__Pb__Tensor *)draft->initializers->pdata[i])->name, TRUE);
  for (guint i = 0; i < draft->inputs->len; i++)
    add_value(survey, names, ((Xpu__Pb__Value *)draft->inputs->pdata[i])->name, FALSE);
  for (guint i = 0; i < draft->operations->len; i++) {
    Operation *operation = draft->operations->pdata[i];
    gboolean is_fixed = !operation_is(operation, "If"); /* whose branches read more than its inputs */
    for (guint j = 0; j < operation->n_inputs; j++) {
      Value *input = survey_input(survey, operation, j);
      is_fixed &= !input || input->is_fixed;
      if (input)
        g_ptr_array_add(input->readers, operation);
    }
    for (gsize j = 0; j < operation->n_outputs; j++)
      add_value(survey, names, operation->outputs[j], is_fixed);
  }
  survey->ir = draft_import(draft, feed, names, NULL, error);
  if (!survey->ir)
    return NULL;
  for (guint i = 0; i < names->len; i++) {
    Value *value = survey_value(survey, names->pdata[i]);
    value->node = xpu_ir_output(survey->ir, i)->node;
    value->is_counted = xpu_ir_output(survey->ir, i)->shape_output != 0;
    value->is_exposed = g_hash_table_contains(draft->nested_names, value->name);
  }
  for (guint i = 0; i < draft->outputs->len; i++)
    survey_value(survey, ((Xpu__Pb__Value *)draft->outputs->pdata[i])->name)->is_exposed = TRUE;
  return g_steal_pointer(&survey);
}

void survey_free(Survey *survey)
{
  if (!survey)
    return;
  xpu_ir_free(survey->ir);
  g_hash_table_unref(survey->values);
  g_free(survey);
}

Value *survey_value(const Survey *survey, const char *name)
{
  return g_hash_table_lookup(survey->values, name);
}

Value *survey_input(const Survey *survey, const Operation *operation, guint index)
{
  return index < operation->n_inputs ? survey_value(survey, operation->inputs[index]) : NULL;
}

XpuTensor *survey_constant(const Survey *survey, const Value *value)
{
  return value && value->is_fixed ? xpu_ir_evaluate(survey->ir, value->node, NULL) : NULL;
}

gboolean value_is_activation(const Value *value)
{
  return value && value->node->type == XPU_TYPE_FLOAT32 && !value->node->is_constant && !value->is_counted &&
         xpu_shape_count(&value->node->shape) > 0;
}

Operation *value_only_reader(const Value *value)
{
  return value->readers->len == 1 && !value->is_exposed ? value->readers->pdata[0] : NULL;
}
