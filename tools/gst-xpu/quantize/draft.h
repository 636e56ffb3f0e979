/* An ONNX model that is being rewritten. It shares the messages of the parsed file, and those carry the
 * fields that our schema lacks, so whatever is not changed is written back as it was read. */
#pragma once

#include "onnx/file.h"

typedef Xpu__Pb__Node Operation;

/* ONNX's numbers for two types. */
enum { ONNX_FLOAT = 1, ONNX_FLOAT16 = 10 };

typedef struct {
  const XpuOnnx *onnx;
  GPtrArray *operations;       /* Operation, in order. Each is the draft's own to change. */
  GPtrArray *initializers;     /* Xpu__Pb__Tensor, which may be replaced but not changed */
  GPtrArray *inputs, *outputs; /* Xpu__Pb__Value */
  GHashTable *nested_names;    /* that branches use, which may be the main graph's */
  gint64 opset;
  gboolean has_new_types; /* so the file's notes of its inner tensors' types are wrong */

  GHashTable *names; /* all that are taken */
  GPtrArray *memory;
} Draft;

/* @onnx has been imported once, and outlives it. External data is read in. */
Draft *draft_new(const XpuOnnx *onnx, GError **error);
/* @draft outlives the copy. */
Draft *draft_copy(const Draft *draft);
void draft_free(Draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_free)

/* A copy that lasts as long as the draft. */
gpointer draft_keep(Draft *draft, gconstpointer data, gsize size);
/* A name that nothing has yet. */
char *draft_name(Draft *draft, const char *stem, const char *suffix);

/* Empties the list of operations, for a pass that adds them again with its own among them. */
GPtrArray *draft_take_operations(Draft *draft);
/* Appends an operation with one @output, and the inputs that follow up to a NULL. */
Operation *draft_add(Draft *draft, const char *type, const char *output, ...) G_GNUC_NULL_TERMINATED;
void draft_set_input(Draft *draft, Operation *operation, guint index, const char *name);
/* Adds an initialiser, and returns its name. */
char *draft_add_constant(Draft *draft, const char *stem, const char *suffix, const XpuTensor *tensor);
char *draft_add_scalar(Draft *draft, const char *stem, const char *suffix, XpuType type, double value);
/* A copy of the message @like, with the type, shape and elements of @tensor. */
Xpu__Pb__Tensor *draft_tensor(Draft *draft, const Xpu__Pb__Tensor *like, const XpuTensor *tensor);

/* Whether it is ONNX's own operator of this name. */
gboolean operation_is(const Operation *operation, const char *type);
const Xpu__Pb__Attribute *operation_attribute(const Operation *operation, const char *name);
gint64 operation_integer(const Operation *operation, const char *name, gint64 fallback);
const char *operation_text(const Operation *operation, const char *name, const char *fallback);
/* Removes the attribute, and returns it if there was one. */
const Xpu__Pb__Attribute *operation_take(Operation *operation, const char *name);
void draft_set_attribute(Draft *draft, Operation *operation, const Xpu__Pb__Attribute *attribute);
void draft_set_integer(Draft *draft, Operation *operation, const char *name, gint64 value);
void draft_set_text(Draft *draft, Operation *operation, const char *name, const char *text);

/* Removes the constants that @draft no longer reads, with the operations that computed them. */
void draft_prune(Draft *draft);
/* The file's contents. */
GBytes *draft_pack(Draft *draft, GError **error);
