/* A model in ONNX Runtime. Reference-counted and thread-safe. Errors leave naming the file to the caller. */
#pragma once

#include "ir/tensor.h"
#include "ort/provider.h"

typedef struct XpuSession XpuSession;

/* @model is an ONNX file that names no other. On the CPU it is loaded at once. Any other provider compiles it
 * on a thread, which is told to stop when the session is freed. @name is for the reports of progress. */
XpuSession *xpu_session_new(XpuProvider *provider, const char *name, GBytes *model, GError **error);
XpuSession *xpu_session_ref(XpuSession *session);
void xpu_session_unref(XpuSession *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuSession, xpu_session_unref)

const XpuProvider *xpu_session_provider(const XpuSession *session);
gboolean xpu_session_is_compiling(XpuSession *session);
/* Waits until it is compiled, and fails if that did. The watcher of @waiter, which may be NULL, is told how
 * it goes, and may end the wait with XPU_ERROR_CANCELLED. */
gboolean xpu_session_wait(XpuSession *session, const XpuProvider *waiter, GError **error);

/* Who runs the nodes of a model. */
typedef struct {
  guint32 on_provider, on_cpu;
  guint32 parts; /* that the provider's fall into, with the CPU's between them */
} XpuNodeCounts;

typedef struct {
  XpuNodeCounts counts;
  gint64 load_ns;
  gboolean was_cached;
} XpuSessionFacts;

/* FALSE until it has been compiled. There are no counts for the CPU, which has all nodes. */
gboolean xpu_session_facts(XpuSession *session, XpuSessionFacts *facts);
/* As in "QNN runs 744 of 749 nodes, in 3 parts". Only for one that has facts. */
char *xpu_session_describe(XpuSession *session);

/* Row-major elements of their own type. */
typedef struct {
  const char *name;
  XpuType type;
  XpuShape shape;
  const void *data;
} XpuSessionTensor;

/* @tensor lasts for the call. It is NULL for a value that is no tensor of ours, such as a sequence. */
typedef gboolean XpuSessionReader(guint output, const XpuSessionTensor *tensor, gpointer data,
                                  GError **error);

typedef struct {
  const XpuSessionTensor *inputs;
  const char *const *outputs; /* their names */
  guint n_inputs, n_outputs;
  XpuSessionReader *read;
  gpointer data;
  gboolean may_loop; /* for ever, so it is ended after GST_XPU_TIMEOUT */
} XpuSessionCall;

/* For one that has been compiled. */
gboolean xpu_session_run(XpuSession *session, const XpuSessionCall *call, GError **error);
/* What is known of an output's shape without running, with -1 for the rest. */
XpuShape xpu_session_inferred_shape(XpuSession *session, guint output);
