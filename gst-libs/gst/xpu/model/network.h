/* A model file on its way to a device: open it, fix its input shapes, look at its outputs, and compile it.
 * Every error names the file. */
#pragma once

#include "model/compile.h"
#include "model/origin.h"
#include "onnx/onnx.h"
#include "passes/passes.h"

typedef struct XpuNetwork XpuNetwork;

XpuNetwork *xpu_network_open(const char *path, GError **error);
/* For ONNX Runtime to run, unless @provider is NULL. It may then have operators that our importer lacks. */
XpuNetwork *xpu_network_open_for(const char *path, XpuProvider *provider, GError **error);
/* Fails when its files are not what they were. */
XpuNetwork *xpu_network_reopen(const XpuNetworkOrigin *origin, GError **error);
void xpu_network_free(XpuNetwork *network);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuNetwork, xpu_network_free)

const char *xpu_network_path(const XpuNetwork *network);
const XpuNetworkOrigin *xpu_network_origin(const XpuNetwork *network);
/* As xpu_onnx_identity(). */
const char *xpu_network_identity(const XpuNetwork *network);
const XpuOnnxInput *xpu_network_inputs(const XpuNetwork *network, guint *n_inputs);
const char *xpu_network_metadata(const XpuNetwork *network, const char *key);
/* Two positive numbers, as in "[640, 480]". FALSE when the value is anything else. */
gboolean xpu_network_metadata_pair(const XpuNetwork *network, const char *key, gint64 pair[2]);
/* Fails with a message that starts with the file's name. */
gboolean xpu_network_fail(const XpuNetwork *network, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Where a picture's axes are in an input. */
typedef struct {
  int channels, height, width;
} XpuPictureAxes;

/* FALSE unless @shape is [batch, 1 or 3, height, width] or [batch, height, width, 1 or 3]. */
gboolean xpu_picture_axes(const XpuShape *shape, XpuPictureAxes *axes);
/* From "WIDTHxHEIGHT". */
gboolean xpu_size_parse(const char *text, gint64 *width, gint64 *height);
gboolean xpu_network_parse_size(const XpuNetwork *network, const char *size, gint64 *width, gint64 *height,
                                GError **error);
/* Fills in an input's dynamic dimensions: the first with @batch, and a picture's size from @size, which is
 * "WIDTHxHEIGHT" or NULL. A @batch of 0 is 1, or whatever the model has. */
gboolean xpu_network_input_shape(const XpuNetwork *network, guint input, gint64 batch, const char *size,
                                 XpuShape *shape, GError **error);
/* Of XpuShape: the same for every input. */
GArray *xpu_network_input_shapes(const XpuNetwork *network, gint64 batch, const char *input_size,
                                 GError **error);

/* As xpu_onnx_leave_open(). */
void xpu_network_leave_open(XpuNetwork *network, guint input, int axis);
/* As xpu_onnx_import(). The functions below need it to have been called. */
gboolean xpu_network_specialise(XpuNetwork *network, const XpuShape *shapes, XpuTensor *const *values,
                                GError **error);
/* The same for the shapes that xpu_network_input_shapes() gives. */
gboolean xpu_network_specialise_as_declared(XpuNetwork *network, gint64 batch, const char *input_size,
                                            GError **error);
/* Makes constants of the inputs that have one of @values. The input @first, which has none, moves to the
 * front, and the others keep their order. */
void xpu_network_fix_inputs(XpuNetwork *network, XpuTensor *const *values, guint first);
/* Promises that an input's values are within fp16's range, so that it may be stored so. */
void xpu_network_bound_input(XpuNetwork *network, guint input);
/* The rest only tell the shapes of those whose shapes depend on the data. */
guint xpu_network_count_own_outputs(const XpuNetwork *network);
/* Moves one of its own outputs to a later place among them. */
void xpu_network_move_output(XpuNetwork *network, guint from, guint to);
/* Makes the nodes with these @ids, which are guint, the only outputs. */
void xpu_network_keep_nodes(XpuNetwork *network, GArray *ids);

/* Applies softmax over the whole of an output. */
void xpu_network_append_softmax(XpuNetwork *network, guint output);

/* As xpu_ir_reach(). */
XpuReach xpu_network_reach(const XpuNetwork *network, guint output, gint64 width);
/* As xpu_pass_batch(). */
gboolean xpu_network_batch(XpuNetwork *network, guint count, GError **error);
/* For a model that has a session: the same for @count frames. */
XpuModel *xpu_network_batch_session(const XpuModel *single, guint count, GError **error);
/* As xpu_model_plan(). */
XpuPlan *xpu_network_plan(XpuNetwork *network, XpuDevice *device, XpuPrecision precision, GError **error);
/* With a provider, the model's session may still be compiling: see xpu_model_wait(). */
XpuModel *xpu_network_compile(XpuNetwork *network, XpuDevice *device, XpuPrecision precision, GError **error);

/* Cuts the XpuTensor @outputs of a run to their true shapes, and removes those that only told of shapes. */
void xpu_network_trim_outputs(const XpuNetwork *network, GPtrArray *outputs);

/* Tensor files, as in ONNX's test data. */
XpuTensor *xpu_tensor_load(const char *path, GError **error);
gboolean xpu_tensor_save(const char *path, const char *name, const XpuTensor *tensor, GError **error);

/* The specialised graph, for the rest of this folder, the filters and the tool. */
XpuIr *xpu_network_ir(const XpuNetwork *network);
