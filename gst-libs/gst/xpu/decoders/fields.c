#include "decoders/fields.h"

#include <math.h>

/* No score, fraction of the input or logarithm of a size is as large. */
static const double LARGE = 16;
static const double LEAST_STRIDE = 4;
/* A grid in fractions has been divided by at least two cells. */
static const double MOST_FRACTION_GAIN = 0.5;
static const double LARGEST_FRACTION = 2;

enum { N_SAMPLES = 4 };

static gboolean is_score(const XpuProvenance *trace)
{
  return trace->bounds.low >= -XPU_SCORE_SLACK && trace->bounds.high <= 1 + XPU_SCORE_SLACK &&
         (trace->gain >= MOST_FRACTION_GAIN || trace->steps & XPU_VIA_UNTRACED);
}

/* @moves is whether its value at rest differs from cell to cell. */
static XpuRowFieldKind classify(const XpuProvenance *trace, const XpuRowField *field, gboolean moves)
{
  gboolean is_traced = !(field->steps & XPU_VIA_UNTRACED);
  if (trace->is_whole)
    return XPU_HOLDS_WHOLE;
  if (is_score(trace))
    return XPU_HOLDS_SCORE;
  if (field->gain >= LEAST_STRIDE || (is_traced && moves && field->gain < MOST_FRACTION_GAIN))
    return XPU_HOLDS_POSITION;
  if (field->largest > LARGE)
    return XPU_HOLDS_LARGE;
  return !(field->steps & ~XPU_VIA_SORTED) && !isfinite(trace->bounds.low) ? XPU_HOLDS_RAW
                                                                           : XPU_HOLDS_UNKNOWN;
}

XpuRowField xpu_row_field_trace(const XpuModelView *model, const XpuRows *rows, gint64 field)
{
  /* The first three lie in the finest grid, so they differ by their cell and not by their layer. */
  const gint64 samples[N_SAMPLES] = {0, MIN(1, rows->n_rows - 1), rows->n_rows / 5, rows->n_rows - 1};
  XpuProvenance traces[N_SAMPLES], *varying = NULL;
  XpuRowField found = {0};
  gboolean is_uniform = TRUE;
  for (int i = 0; i < N_SAMPLES; i++) {
    traces[i] = xpu_tracer_follow(model->tracer, rows->output,
                                  samples[i] * rows->row_stride + field * rows->field_stride);
    varying = varying || !traces[i].source ? varying : &traces[i];
    is_uniform &= traces[i].rest == traces[0].rest;
    found.steps |= traces[i].steps;
    found.gain = MAX(found.gain, traces[i].gain);
    found.largest = isfinite(traces[i].rest) ? MAX(found.largest, traces[i].rest) : found.largest;
  }
  found.source = traces[0].source;
  found.first = traces[0].rest;
  found.step = traces[1].rest - traces[0].rest;
  if (varying)
    found.kind = classify(varying, &found, found.step != 0 || traces[2].rest != found.first);
  else if (is_uniform)
    found.kind = XPU_HOLDS_CONSTANT;
  return found;
}

XpuRowField xpu_row_field_trace_list(const XpuModelView *model, guint output)
{
  XpuRows rows = {.output = output,
                  .n_rows = xpu_shape_count(&model->outputs[output].shape),
                  .n_fields = 1,
                  .row_stride = 1};
  return rows.n_rows ? xpu_row_field_trace(model, &rows, 0) : (XpuRowField){0};
}

gboolean xpu_row_field_may_be_score(const XpuRowField *field)
{
  if (field->kind == XPU_HOLDS_CONSTANT)
    return field->first >= 0 && field->first <= 1;
  return field->kind == XPU_HOLDS_UNKNOWN || field->kind == XPU_HOLDS_RAW || field->kind == XPU_HOLDS_SCORE;
}

/* From one cell to the next, a right edge moves as far as the left one, and a width stays as it is. */
static XpuBoxFormat find_format(const XpuRowField *x, const XpuRowField *third)
{
  double ratio = third->step / x->step;
  if (fabs(ratio - 1) < 0.01)
    return XPU_BOX_XYXY;
  return fabs(ratio) < 0.01 ? XPU_BOX_CXCYWH : XPU_BOX_AUTO;
}

XpuBoxTrace xpu_box_trace(const XpuModelView *model, const XpuRows *rows, gint64 first)
{
  XpuRowField fields[XPU_BOX_FIELDS];
  XpuBoxTrace box = {.is_squashed = TRUE};
  double largest = 0;
  for (int i = 0; i < XPU_BOX_FIELDS; i++) {
    const XpuRowField *field = &fields[i];
    fields[i] = xpu_row_field_trace(model, rows, first + i);
    box.steps |= field->steps;
    box.is_decoded |= field->kind == XPU_HOLDS_POSITION || (i >= 2 && field->kind == XPU_HOLDS_LARGE);
    box.is_squashed &= field->kind == XPU_HOLDS_SCORE && field->steps & XPU_VIA_SIGMOID;
    largest = MAX(largest, field->largest);
  }
  box.has_integers = fields[0].kind == XPU_HOLDS_WHOLE && fields[2].kind != XPU_HOLDS_WHOLE;
  box.has_exp_size = (fields[2].steps & (XPU_VIA_EXP | XPU_VIA_LOG)) == XPU_VIA_EXP;
  if (box.steps & XPU_VIA_UNTRACED)
    return box;
  box.has_grid = fields[0].kind == XPU_HOLDS_POSITION && fields[0].step != 0;
  box.format = box.has_grid ? find_format(&fields[0], &fields[2]) : XPU_BOX_AUTO;
  if (largest > LARGE)
    box.units = XPU_UNITS_PIXELS;
  else if (box.has_grid && largest < LARGEST_FRACTION && fields[0].gain < MOST_FRACTION_GAIN)
    box.units = XPU_UNITS_FRACTIONS;
  return box;
}

const char *xpu_rows_describe(const XpuModelView *model, const XpuRows *rows)
{
  enum { MOST_RUNS = 8 };
  static const char *const WORDS[] = {[XPU_HOLDS_UNKNOWN] = "of unknown origin",
                                      [XPU_HOLDS_CONSTANT] = "constant",
                                      [XPU_HOLDS_RAW] = "straight from a layer",
                                      [XPU_HOLDS_SCORE] = "between 0 and 1",
                                      [XPU_HOLDS_WHOLE] = "whole",
                                      [XPU_HOLDS_POSITION] = "on a grid or times a stride",
                                      [XPU_HOLDS_LARGE] = "far above 1"};
  g_autoptr(GString) text = g_string_new(NULL);
  g_string_printf(text, "Of the %" G_GINT64_FORMAT " fields in a row of \"%s\"", rows->n_fields,
                  model->outputs[rows->output].name);
  gint64 first = 0;
  for (int run = 0; first < rows->n_fields && run < MOST_RUNS; run++) {
    XpuRowFieldKind kind = xpu_row_field_trace(model, rows, first).kind;
    gint64 last = first;
    while (last + 1 < rows->n_fields && xpu_row_field_trace(model, rows, last + 1).kind == kind)
      last++;
    g_string_append_printf(text, ", %" G_GINT64_FORMAT, first);
    if (last > first)
      g_string_append_printf(text, " to %" G_GINT64_FORMAT, last);
    g_string_append_printf(text, " %s %s", last > first ? "are" : "is", WORDS[kind]);
    first = last + 1;
  }
  g_string_append(text, first < rows->n_fields ? ", and so on." : ".");
  return g_intern_string(text->str);
}
