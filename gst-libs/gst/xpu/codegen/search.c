/* The kernels of merges, scatters and suppression. Their templates see each tensor as a row-major list. */
#include "base/error.h"
#include "base/glsl.h"
#include "base/numbers.h"
#include "codegen/codegen-glsl.h"
#include "codegen/kernels.h"

static void write_position(XpuCode *code, const XpuNode *node, XpuPosition position)
{
  xpu_index_unravel(code, xpu_index_variable(code, "at", xpu_shape_count(&node->shape)), &node->shape,
                    position);
}

static void write_load(XpuWriter *writer, const XpuNode *input, const char *name)
{
  XpuPosition position = {0};
  write_position(writer->code, input, position);
  xpu_code_do(writer->code, NULL, "return %s", xpu_write_element(writer, input, position, NULL).text);
  xpu_writer_end_function(writer,
                          xpu_code_text(writer->code, "%s %s(uint at)", xpu_glsl_type(input->type), name));
}

static void write_store(XpuWriter *writer, const XpuNode *node)
{
  XpuLanes lanes = {.count = 1, .offset = xpu_index_constant(writer->code, 0), .extent = 1};
  write_position(writer->code, node, lanes.first);
  xpu_write_result(writer, &lanes, (const char *[]){xpu_write_wrapped(writer->code, node->type, "v")});
  xpu_writer_end_function(writer, "void store(uint at, VALUE v)");
}

static void define_merge(XpuWriter *writer, const XpuNode *node)
{
  xpu_glsl_define_all(writer->defines, (XpuGlslDefine[]){{"KEYS", node->inputs[0]->shape.dims[1]},
                                                         {"POSITIONS", node->inputs[1]->shape.dims[1]},
                                                         {"RUN", node->run},
                                                         {"LARGEST_FIRST", node->op == XPU_OP_MAX},
                                                         {0}});
}

static void define_scatter(XpuWriter *writer, const XpuNode *node)
{
  xpu_glsl_define(writer->defines, "UPDATES", node->inputs[1]->shape.dims[0]);
  if (node->op != XPU_OP_SELECT)
    g_string_append_printf(writer->defines, "#define COMBINE(a, b) (%s)\n",
                           xpu_write_op(writer->code, node->op, node->type, (const char *[]){"a", "b"}));
}

static void define_suppress(XpuWriter *writer, const XpuNode *node)
{
  gint64 most = (gint64)writer->plan->limits.shared_memory_bytes * 8;
  if (node->shape.dims[1] > most && !writer->error)
    xpu_fail(&writer->error, XPU_ERROR_UNSUPPORTED,
             "has %" G_GINT64_FORMAT
             " boxes in a class, but the device can suppress at most %" G_GINT64_FORMAT,
             node->shape.dims[1], most);
}

XpuShader *xpu_emit_search(XpuWriter *writer)
{
  static const struct {
    const char *template;
    void (*define)(XpuWriter *writer, const XpuNode *node);
    const char *loads[3];
    gboolean workgroup_for_each_row; /* or else an invocation for each element */
  } kinds[] = {
      [XPU_NODE_MERGE] = {MERGE_GLSL, define_merge, {"load_key", "load_position"}},
      [XPU_NODE_SCATTER] = {SCATTER_GLSL, define_scatter, {"load_data", "load_target", "load_update"}},
      [XPU_NODE_SUPPRESS] = {SUPPRESS_GLSL,
                             define_suppress,
                             {"load_corner", "load_count", "load_threshold"},
                             TRUE},
  };
  const XpuNode *node = writer->step->anchor;
  int threads = xpu_plain_threads(&writer->plan->limits);
  gint64 rows = node->shape.dims[0], length = node->shape.dims[1];
  g_assert(kinds[node->kind].define);
  for (guint i = 0; i < node->n_inputs; i++)
    write_load(writer, node->inputs[i], kinds[node->kind].loads[i]);
  write_store(writer, node);
  g_string_append_printf(writer->defines, "#define VALUE %s\n", xpu_glsl_type(node->type));
  xpu_glsl_define_all(writer->defines,
                      (XpuGlslDefine[]){{"ROWS", rows}, {"LENGTH", length}, {"LIMIT", node->limit}, {0}});
  kinds[node->kind].define(writer, node);
  XpuShader *shader =
      xpu_writer_finish(writer, (const char *[]){kinds[node->kind].template, NULL}, threads,
                        kinds[node->kind].workgroup_for_each_row ? rows : xpu_div_up(rows * length, threads));
  shader->variant = g_strdup("search");
  return shader;
}
