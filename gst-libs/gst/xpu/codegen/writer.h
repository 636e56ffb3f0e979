/* The state of one kernel's source while it is written, and its access to memory. */
#pragma once

#include "codegen/codegen.h"
#include "codegen/index.h"

/* A number as byte @place of the uint @word, less @zero_point. */
typedef struct {
  const char *word; /* NULL when the number is not known in this form */
  int place, zero_point;
  gboolean is_rounded; /* The word is from byte_bits() in common.glsl. */
} XpuByte;

/* A float or int expression. One that is half of a packed pair also names the pair's word, and one that is a
 * byte its own, so that they can be moved about without being converted. */
typedef struct {
  const char *text;
  const char *word;
  int half;
  XpuByte byte;
  const char *zero_unless; /* a condition without which the value is known to be 0 */
} XpuScalar;

typedef const XpuIndex *XpuPosition[XPU_MAX_RANK];

/* A function can be written twice, so that a template may issue its loads long before it needs them: once to
 * gather them in a struct, and once to take them from its parameter "held". */
typedef enum { XPU_HOLDING_NOTHING, XPU_HOLDING_FETCHES, XPU_HOLDING_USES } XpuHolding;

typedef struct {
  const XpuPlan *plan;
  const XpuStep *step;
  GString *defines, *functions;
  XpuCode *code; /* the function being written */
  GByteArray *constants;
  GHashTable *constant_offsets;       /* XpuNode -> its offset in bytes, plus 1 */
  guint used_views[XPU_MAX_BINDINGS]; /* for each binding, a bit for each element type that it is seen as */
  XpuScalar stages[XPU_MAX_STAGES]; /* while a function is written: the values of the step's, in this lane */
  const XpuIndex *first_address;    /* of this function's first load from an allocation */
  XpuHolding holding;               /* for this function */
  const char *held_type;
  GString *held_members;
  guint n_held;
  gboolean checks_halves, checks_integers, has_single_bytes;
  GError *error;
} XpuWriter;

void xpu_writer_init(XpuWriter *writer, const XpuPlan *plan, const XpuStep *step);
void xpu_writer_clear(XpuWriter *writer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XpuWriter, xpu_writer_clear)

/* Ends the function being written, and starts the next. */
void xpu_writer_end_function(XpuWriter *writer, const char *signature);
/* Makes the shader from what was written, followed by the NULL-terminated @templates. */
XpuShader *xpu_writer_finish(XpuWriter *writer, const char *const *templates, int workgroup_size,
                             gint64 workgroups);

/* Adds zeroed bytes to the kernel's constants. Returns them, until the next addition, and sets their offset.
 * Returns NULL once the writer has an error. */
gpointer xpu_writer_add_constants(XpuWriter *writer, gsize bytes, gint64 *offset);
/* The GLSL array that sees the constants as vectors of @store. */
const char *xpu_writer_constants_array(XpuWriter *writer, XpuStore store);

XpuScalar xpu_writer_literal(XpuWriter *writer, XpuType type, double value);
/* Loads an element of a stored or constant node, if @condition holds. No position can reach other memory. */
XpuScalar xpu_writer_load(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                          const char *condition);
/* Call it for each @value of @node that is rounded to fp16. It counts only if @condition holds. */
void xpu_writer_check_half(XpuWriter *writer, const XpuNode *node, XpuScalar value, const char *condition);
/* A uint with two halves. */
const char *xpu_writer_pack(XpuWriter *writer, const XpuScalar pair[2]);

/* Neighbouring elements along one axis. They start at @offset in a run of @extent; those past it are not
 * stored. */
typedef struct {
  XpuPosition first;
  int axis, count;
  const XpuIndex *offset;
  gint64 extent;
} XpuLanes;

/* Raises the alarm for integers if the @fault of a lane that is stored is not 0. */
void xpu_writer_check_integer(XpuWriter *writer, const XpuLanes *lanes, int lane, XpuScalar fault);
/* Stores into the step's result, as vectors where it can. */
void xpu_writer_store(XpuWriter *writer, const XpuLanes *lanes, const XpuScalar *values);
