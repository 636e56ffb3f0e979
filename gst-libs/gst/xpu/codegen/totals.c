#include "codegen/totals.h"

#include "base/glsl.h"
#include "codegen/expression.h"
#include "codegen/operands.h"
#include "codegen/positions.h"

#define PLACE "uint g, uint m, uint slice, uint place"

static void write_terms(XpuWriter *writer, const XpuGemm *gemm, gint64 slices, XpuRowVector vector,
                        XpuScalar *values)
{
  for (guint i = 0; i < xpu_step_count_totals(writer->step); i++)
    writer->stages[i] = (XpuScalar){.text = xpu_code_text(writer->code, "totals[%u]", i)};
  vector.index = xpu_write_lane_vector(writer->code, slices);
  xpu_write_row_vector(writer, gemm, &vector, values);
}

void xpu_write_normalised_loads(XpuWriter *writer, const XpuGemm *gemm, gint64 slices)
{
  guint count = xpu_step_count_totals(writer->step);
  XpuScalar values[XPU_LANES];
  xpu_glsl_define(writer->defines, "TOTALS", count);
  g_string_append(writer->functions, "\nfloat totals[TOTALS];\n");
  for (guint i = 0; i < count; i++) {
    const XpuNode *reduce = writer->step->stages[i];
    double identity = xpu_op_identity(reduce->op);
    g_string_append_printf(writer->defines, "#define COMBINE%u(a, b) (%s)\n#define IDENTITY%u %s\n", i,
                           xpu_write_op(writer->code, reduce->op, reduce->type, (const char *[]){"a", "b"}),
                           i, xpu_writer_literal(writer, reduce->type, identity).text);
    write_terms(writer, gemm, slices, (XpuRowVector){reduce->inputs[0], .padding = identity}, values);
    xpu_write_return_vector(writer, values, FALSE, xpu_code_text(writer->code, "load_terms%u(" PLACE ")", i));
  }

  XpuRowVector operand = {gemm->node->inputs[0]};
  writer->held_type = "HeldTerms";
  writer->holding = XPU_HOLDING_FETCHES;
  write_terms(writer, gemm, slices, operand, values);
  xpu_writer_end_function(writer, "HeldTerms hold_terms(" PLACE ")");
  writer->holding = XPU_HOLDING_USES;
  write_terms(writer, gemm, slices, operand, values);
  xpu_write_return_halves(writer, operand.node, values, "normalise(" PLACE ", HeldTerms held)");
}
